//! Runs tasks that do nothing but use queues, to see how long they wait there, if not for ever.

/// What a task does to a queue. A value keeps its slot until the stage that takes it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Await,
    Push,
    Release,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    /// Its cycle, if the task never has to wait.
    pub time: f64,
    pub step: Step,
    pub queue: usize,
}

#[derive(Clone, Default)]
struct Queue {
    /// When each value came, and when it left.
    pushes: Vec<f64>,
    releases: Vec<f64>,
    awaited: usize,
}

impl Queue {
    /// Takes a step at `time` or later, and tells when, unless another task must go on first.
    fn take(&mut self, step: Step, time: f64, depth: u32) -> Option<f64> {
        let cause = match (step, self.pushes.len().checked_sub(depth as usize)) {
            (Step::Await, _) => Some(self.pushes.get(self.awaited)?),
            (Step::Push, Some(earlier)) => Some(self.releases.get(earlier)?),
            _ => None,
        };
        let time = cause.map_or(time, |cause| time.max(cause + 1.0));
        match step {
            Step::Await => self.awaited += 1,
            Step::Push => self.pushes.push(time),
            Step::Release => self.releases.push(time),
        }
        Some(time)
    }
}

/// For how many cycles each task waits in all, if it takes its events in turn. None is a deadlock.
pub(super) fn run(tasks: &[Vec<Event>], depths: &[u32]) -> Option<Vec<f64>> {
    let mut queues = vec![Queue::default(); depths.len()];
    let mut rests: Vec<&[Event]> = tasks.iter().map(Vec::as_slice).collect();
    let (mut lags, mut has_moved) = (vec![0.0; tasks.len()], true);
    while std::mem::take(&mut has_moved) {
        for (rest, lag) in rests.iter_mut().zip(&mut lags) {
            while let [Event { time, step, queue }, later @ ..] = *rest
                && let Some(taken) = queues[*queue].take(*step, time + *lag, depths[*queue])
            {
                (*rest, *lag, has_moved) = (later, taken - time, true);
            }
        }
    }
    rests.iter().all(|rest| rest.is_empty()).then_some(lags)
}
