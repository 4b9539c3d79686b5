//! Line buffers: in each iteration one element of a window is read, and the others move up.

use super::{Emitter, Slot};
use crate::analysis::affine::{Affine, Atom};
use crate::hls::parallel::windows::{Slide, Window};
use crate::ir::{BinaryOp, Constant, Node, Op, Value};

type Tap = (Node, Vec<u64>);

impl Emitter<'_> {
    pub(super) fn slide(&self, theta: Node) -> Option<Slide> {
        self.windows.iter().flat_map(|it| &it.slides).find(|it| it.theta == theta).copied()
    }

    /// Whether `node` is a load that a line buffer serves.
    pub(super) fn is_tap(&self, node: Node) -> bool {
        let mut taps = self.windows.iter().flat_map(|it| &it.windows).flat_map(|it| &it.taps);
        taps.any(|tap| tap.0 == node)
    }

    /// Starts an iteration of `theta`, if that is the innermost to slide some windows.
    pub(super) fn feed_windows(&mut self, theta: Node) {
        let own =
            self.windows.iter().find(|it| it.slides.last().is_some_and(|it| it.theta == theta));
        let Some(&own) = own else { return };
        for window in &own.windows {
            let corner = self.read_corner(&own.slides, window);
            self.delay(&own.slides, corner, &Vec::from_iter(&window.taps));
        }
    }

    /// Reads only what some load of the old loop did.
    fn read_corner(&mut self, slides: &[Slide], window: &Window) -> Value {
        let model = window.taps[0].0;
        let Some(&Op::Load(ty, access)) = self.old.op(model) else {
            unreachable!("a tap is a load")
        };
        self.new.location = self.old.location(model);
        let read = |this: &mut Self| {
            let address = this.address(&window.corner);
            this.load(ty, address, access.align)
        };
        let cells = slides.iter().map(|slide| slide.lead + 1).product::<u64>();
        let distinct: hashbrown::HashSet<_> = window.taps.iter().map(|tap| &tap.1).collect();
        let is_sure = |tap: &Tap| self.survey.guards(tap.0).is_some_and(|it| it.is_empty());
        if distinct.len() as u64 == cells && window.taps.iter().all(is_sure) {
            return read(self);
        }
        let reads: Vec<Value> = window.taps.iter().map(|tap| self.will_run(slides, tap)).collect();
        let is_needed = self.new.tree(BinaryOp::Or, &reads).expect("a window has taps");
        let arm = |this: &mut Self, arm: usize| {
            vec![if arm == 1 {
                read(this)
            } else {
                this.new.value(Op::Const(ty, Constant::Undef), &[])
            }]
        };
        self.branch(is_needed, arm)[0]
    }

    /// Whether the old loops run a load in the iteration that is so much later in each.
    fn will_run(&mut self, slides: &[Slide], (load, delays): &Tap) -> Value {
        let (survey, mut tests) = (self.survey, Vec::new());
        let numbers =
            Vec::from_iter(slides.iter().map(|it| Affine::of(Atom::Iteration(it.theta), 1)));
        let bounds = slides.iter().map(|it| survey.bound(it.theta).expect("it slides"));
        let later = |atom: Atom| {
            let at = slides.iter().position(|it| atom == Atom::Iteration(it.theta))?;
            Some(numbers[at].clone().shifted(delays[at].into()))
        };
        for form in numbers.iter().chain(bounds).chain(survey.guards(*load).expect("it is a tap")) {
            let form = self.translate(&form.substituted(later));
            tests.push(self.holds(&form));
        }
        self.new.tree(BinaryOp::And, &tests).expect("a loop slides the window")
    }

    /// Gives `taps` their values, from that of the corner as far as the loops before `slides` go.
    fn delay(&mut self, slides: &[Slide], mut value: Value, taps: &[&Tap]) {
        let Some((slide, inner)) = slides.split_first() else {
            for &(load, _) in taps {
                let slot = self.slot(self.old.output(*load, 0), &[]);
                self.write(&slot, value);
                self.scope.cells.insert(*load, slot);
            }
            return;
        };
        let own = |tap: &Tap| tap.1[tap.1.len() - slides.len()];
        for delay in 0..taps.iter().map(|tap| own(tap) + 1).max().unwrap_or(0) {
            if delay > 0 {
                let line = self.line(slide, inner, taps[0].0);
                let earlier = self.read(&line);
                self.write(&line, std::mem::replace(&mut value, earlier));
            }
            self.delay(
                inner,
                value,
                &Vec::from_iter(taps.iter().copied().filter(|tap| own(tap) == delay)),
            );
        }
    }

    /// A buffer that holds back what `load` reads for one iteration of `slide`.
    fn line(&mut self, slide: &Slide, inner: &[Slide], load: Node) -> Slot {
        let within = |index: Affine, it: &Slide| {
            self.scope.iterations[&it.theta]
                .clone()
                .shifted(it.lead.into())
                .add(it.length.into(), &index)
        };
        let (index, ty) =
            (inner.iter().fold(Affine::default(), within), self.survey.accesses[&load].ty);
        let name = format!("{}_line", self.survey.memories.list[self.survey.uses(load)[0].0].name);
        let here = std::mem::replace(&mut self.new.region, self.scope.outsides[&slide.theta]);
        let array = self.array(ty, inner.iter().map(|it| it.length).product(), Some(&name));
        self.new.region = here;
        Slot { array, ty, index }
    }
}
