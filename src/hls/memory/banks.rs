//! Splits and copies the arrays on the chip, so that the accesses of an iteration need not take turns.
//!
//! Accesses that lie a constant apart suggest a cut. The one that spares the most turns is taken,
//! and where loads still meet, each bank gets copies that every store writes. A bank is then a
//! memory like any other. An access goes to one bank if its affine form tells which, and otherwise
//! to all that it may reach, each with an enable.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::cuts::{Cut, Digit};
use super::scratch::half;
use super::{Layout, Memories, Memory, Object, Place};
use crate::analysis::Ranges;
use crate::analysis::affine::{Affine, Forms};
use crate::analysis::memory::Touch;
use crate::hls::pragmas::{self, Kind};
use crate::hls::trips;
use crate::ir::{Graph, Node, Op};

/// The key of the module's note that asks for banks, and tells how many loads a RAM serves at once.
const NOTE: &str = "hls.banks";

/// An access that may reach any bank takes a load or store of each, so there are no more than this.
const MOST_BANKS: u64 = 1024;
/// With more copies than this, a table is better read in turns.
const MOST_COPIES: u64 = 16;
/// Banks and copies must leave at most this share of the turns.
const WORTH_IT: f64 = 0.8;
/// A form holds only modulo the address space. Within this bound it cannot have gone around.
const FARTHEST: i128 = 1 << 62;

/// How a memory is split.
#[derive(Clone, Debug)]
pub(in crate::hls) struct Banking {
    pub cuts: Vec<Cut>,
    pub copies: u64,
}

/// Where one access of a split memory goes.
pub(in crate::hls) struct Route {
    pub banks: Vec<Bank>,
    /// Its digits and its index in the last block, if those follow from its form.
    pub form: Option<(Vec<Digit>, Affine)>,
}

#[derive(Clone, Copy)]
pub(in crate::hls) struct Bank {
    /// Its number among the banks of a copy, and among all memories.
    pub number: u64,
    pub memory: usize,
}

impl Banking {
    /// Has the arrays of `kernel` split as their accesses need, for RAMs whose port for writing can read
    /// too if they are `is_true_dual`.
    pub fn allow(kernel: &mut Graph, is_true_dual: bool) {
        let readers = (1 + u8::from(is_true_dual)).to_string();
        let notes = kernel.with_note(kernel.module_notes(), NOTE, &readers);
        kernel.set_module_notes(notes);
    }

    pub fn is_allowed(kernel: &Graph) -> bool {
        kernel.note(kernel.module_notes(), NOTE).is_some()
    }

    pub fn banks(&self) -> u64 {
        self.cuts.iter().map(|cut| cut.banks).product()
    }
}

struct Site {
    touch: Touch,
    /// The index of its word, if that is affine.
    index: Option<Affine>,
    /// The innermost loop around it.
    theta: Option<Node>,
}

pub(super) fn split(
    graph: &Graph,
    ranges: &Ranges,
    accesses: &[Touch],
    layout: &mut Layout,
    memories: &mut Memories,
) {
    let readers = graph.note(graph.module_notes(), NOTE).and_then(|text| text.parse().ok());
    let (mut forms, mut touches) = (Forms::new(graph, ranges), BTreeMap::<_, Vec<_>>::new());
    for touch in accesses {
        layout
            .memories(touch.pointer)
            .into_iter()
            .for_each(|it| touches.entry(it).or_default().push(touch));
    }
    for (number, touches) in touches {
        let memory = &memories.list[number];
        let asked = layout.variables(number).find_map(|it| pragmas::partitions(graph, it));
        // Banks serve as many accesses as a word would that is too wide to have.
        let asked =
            asked.or_else(|| layout.variables(number).find_map(|it| pragmas::reshapes(graph, it)));
        let is_apt = memory.place == Place::Chip
            && !memory.is_registers
            && memory.fifo.is_none()
            && !memory.is_held
            && !memory.is_packed;
        let readers = readers.filter(|_| memory.storage.ports.is_none());
        // The other port of an array with two halves is busy with filling the other half.
        let is_double = layout.variables(number).any(|it| half(graph, it).is_some());
        let readers = readers.map(|readers| if is_double { 1 } else { readers });
        if !is_apt || asked.is_none() && readers.is_none() {
            continue;
        }
        let memory = memory.clone();
        let site = |touch: &Touch| Site {
            touch: *touch,
            index: index(graph, &mut forms, layout, &memory, touch),
            theta: graph.ancestors(touch.node).find(|&it| graph.is_theta(it)),
        };
        let sites: Vec<Site> = touches.into_iter().map(site).collect();
        let array = Array { graph, forms: &forms, sites: &sites, readers: readers.unwrap_or(1) };
        let banking = match asked {
            Some(cuts) => as_asked(&cuts, &memory, layout.variables(number).count())
                .ok()
                .filter(|it| !it.is_empty())
                .map(|cuts| {
                    let copies = readers.map_or(1, |_| array.with_copies(&cuts).1);
                    Banking { cuts, copies }
                }),
            None => array.choose(),
        };
        if let Some(banking) = banking {
            array.route(&banking, number, memories.list.len(), layout);
            memories.list.extend(parts(&memory, number, &banking));
            memories.list[number].banking = Some(banking);
        }
    }
}

/// The cuts of `array_partition`, given in bytes, for a memory that holds so many `arrays`.
fn as_asked(cuts: &[(u64, u32)], memory: &Memory, arrays: usize) -> Result<Vec<Cut>, String> {
    let banks = cuts.iter().fold(1, |all: u64, cut| all.saturating_mul(cut.1.into()));
    let cut =
        |&(bytes, banks): &(u64, u32)| Cut { granule: bytes / memory.word, banks: banks.into() };
    match memory.place {
        _ if banks > MOST_BANKS => Err(format!("an array has at most {MOST_BANKS} banks")),
        Place::Hosted => {
            Err("other code reaches the array through one port; make it `static`".into())
        }
        _ if memory.is_outside() => Err("the array is not on the chip".into()),
        _ if arrays > 1 => Err("one pointer may lead to this array and to another".into()),
        _ if cuts.iter().any(|cut| cut.0 % memory.word != 0) => {
            Err("an access spans several of its elements".into())
        }
        _ => Ok(cuts.iter().map(cut).collect()),
    }
}

impl Layout {
    /// The `alloca`s and globals in a memory.
    fn variables(&self, memory: usize) -> impl Iterator<Item = Node> {
        let own = self.objects.list.iter().zip(&self.homes).filter(move |it| it.1.0 == memory);
        own.filter_map(|it| if let Object::Node(node) = *it.0 { Some(node) } else { None })
    }

    /// Notes in `kernel` what has become of each `array_partition`.
    pub fn answer_partitions(&self, kernel: &mut Graph, memories: &Memories) {
        for (number, memory) in memories.list.iter().enumerate() {
            for node in self.variables(number) {
                let Some(cuts) = pragmas::partitions(kernel, node) else { continue };
                match as_asked(&cuts, memory, self.variables(number).count()) {
                    _ if memory.is_held => pragmas::honour(kernel, node, Kind::Partition),
                    Ok(cuts) if cuts.is_empty() || memory.banking.is_some() => {
                        pragmas::honour(kernel, node, Kind::Partition)
                    }
                    Ok(_) => {}
                    Err(reason) => pragmas::refuse(kernel, node, Kind::Partition, &reason),
                }
            }
        }
    }
}

/// The index of the one word that `touch` is in.
fn index(
    graph: &Graph,
    forms: &mut Forms,
    layout: &Layout,
    memory: &Memory,
    touch: &Touch,
) -> Option<Affine> {
    let (at, word) = (forms.address(touch.pointer), i128::from(memory.word));
    let [object] = layout.objects.targets(touch.pointer)[..] else { return None };
    let start = graph.symbol_node(at.base).or(graph.producer(at.base)).map(Object::Node);
    let is_plain = matches!(graph.op(touch.node), Some(Op::Load(..) | Op::Store(_)))
        && start == Some(layout.objects.list[object])
        && touch.size == Some(memory.word as i64);
    let is_near = |(low, high): (i128, i128)| -FARTHEST < low && high < FARTHEST;
    let holds = at.is_exact || at.offset.range(|atom| forms.range(atom)).is_some_and(is_near);
    let offset = at.offset.plus(1, &Affine::constant(layout.homes[object].2.into()))?;
    (is_plain && holds && offset.divisor() % word == 0).then(|| offset.over(word))
}

/// The memories that take the place of `whole`, copy by copy.
fn parts(whole: &Memory, number: usize, banking: &Banking) -> Vec<Memory> {
    let (word, cuts) = (whole.word as usize, &banking.cuts);
    let size = Cut::share(whole.size.div_ceil(whole.word), cuts) * whole.word;
    let mut contents = vec![vec![0; size as usize]; banking.banks() as usize];
    for (bytes, index) in whole.contents.chunks(word).zip(0..) {
        let (bank, index) = Cut::locate(index, cuts);
        contents[bank as usize][index as usize * word..][..bytes.len()].copy_from_slice(bytes);
    }
    let model = Memory { size, contents: Vec::new(), whole: Some(number), ..whole.clone() };
    let all = (0..banking.copies).flat_map(|_| contents.iter().cloned()).enumerate();
    all.map(|(at, contents)| Memory {
        name: format!("{}_{at}", whole.name),
        contents,
        ..model.clone()
    })
    .collect()
}

struct Array<'a> {
    graph: &'a Graph,
    forms: &'a Forms<'a>,
    sites: &'a [Site],
    /// How many loads one RAM serves in a cycle without a store.
    readers: u64,
}

impl Array<'_> {
    fn choose(&self) -> Option<Banking> {
        // An access with no form goes to every bank, which pays only if most others go to one.
        let is_apt = |cuts: &Vec<Cut>| {
            2 * self.sites.iter().filter(|it| self.form(it, cuts).is_some()).count()
                > self.sites.len()
        };
        let cuts =
            self.suggested().into_iter().map(|cut| vec![cut]).filter(is_apt).chain([Vec::new()]);
        let weighed = cuts.map(|cuts| {
            let (turns, copies) = self.with_copies(&cuts);
            (turns, Banking { cuts, copies })
        });
        let (turns, best) = weighed.min_by_key(|(turns, it)| (*turns, it.copies, it.banks()))?;
        (turns as f64 <= WORTH_IT * self.turns(&self.demands(&[]), 1) as f64 && turns > 0)
            .then_some(best)
    }

    /// The fewest turns with these cuts, and the fewest copies that give them.
    fn with_copies(&self, cuts: &[Cut]) -> (u64, u64) {
        let demands = self.demands(cuts);
        let choices = (1..=MOST_COPIES).map(|copies| (self.turns(&demands, copies), copies));
        choices.min().expect("one copy is a choice")
    }

    /// The cuts that part the accesses of some loop which lie a constant apart.
    fn suggested(&self) -> BTreeSet<Cut> {
        let mut tracks = HashMap::<_, BTreeSet<i128>>::new();
        for site in self.sites.iter().filter(|site| site.theta.is_some()) {
            if let Some((moving, start)) = site.index.as_ref().map(Affine::without_constant) {
                tracks.entry((site.theta, moving)).or_default().insert(start);
            }
        }
        let mut cuts = BTreeSet::new();
        for ((_, moving), starts) in tracks.into_iter().filter(|it| it.1.len() > 1) {
            let first = *starts.first().expect("there are several");
            let granule = starts.iter().fold(0, |all, start| num_integer::gcd(all, start - first));
            let blocks = (starts.last().expect("there are several") - first) / granule + 1;
            // Banks that divide every step give each access the same one in all iterations.
            let steps = moving.partition(|_, factor| factor % granule == 0).0.divisor() / granule;
            let is_steady = |&banks: &i128| steps % banks == 0 && (steps != 0 || banks == blocks);
            let counts = (2..=MOST_BANKS.into()).filter(is_steady);
            cuts.extend(counts.map(|banks| Cut { granule: granule as u64, banks: banks as u64 }));
        }
        cuts
    }

    fn form(&self, site: &Site, cuts: &[Cut]) -> Option<(Vec<Digit>, Affine)> {
        Cut::digits(site.index.as_ref()?, cuts, &|atom| self.forms.range(atom))
    }

    fn reached(&self, site: &Site, cuts: &[Cut]) -> Vec<u64> {
        let all = || (0..cuts.iter().map(|cut| cut.banks).product()).collect();
        self.form(site, cuts).map_or_else(all, |(digits, _)| Cut::reached(&digits, cuts))
    }

    /// For each loop, how often its body runs, and how many loads and stores it has for each bank.
    fn demands(&self, cuts: &[Cut]) -> Vec<(u64, Vec<[u64; 2]>)> {
        let (banks, mut loops) =
            (cuts.iter().map(|cut| cut.banks as usize).product(), IndexMap::new());
        for site in self.sites.iter().filter(|site| site.theta.is_some()) {
            let fresh = || (trips::runs(self.graph, site.touch.node) as u64, vec![[0; 2]; banks]);
            let (_, demands) = loops.entry(site.theta).or_insert_with(fresh);
            for bank in self.reached(site, cuts) {
                demands[bank as usize][usize::from(site.touch.writes)] += 1;
            }
        }
        loops.into_values().collect()
    }

    /// The cycles that the ports take in all.
    fn turns(&self, demands: &[(u64, Vec<[u64; 2]>)], copies: u64) -> u64 {
        let of_bank = |&[reads, writes]: &[u64; 2]| match (reads.div_ceil(copies), self.readers) {
            (reads, 1) => reads.max(writes),
            (reads, ports) => (reads + writes).div_ceil(ports).max(writes),
        };
        let of_loop = |(runs, banks): &(u64, Vec<_>)| {
            runs.saturating_mul(banks.iter().map(of_bank).max().unwrap_or(0))
        };
        demands.iter().map(of_loop).fold(0, u64::saturating_add)
    }

    /// Deals the loads of each loop out to the copies. The banks of memory `whole` start at `first`.
    fn route(&self, banking: &Banking, whole: usize, first: usize, layout: &mut Layout) {
        let (Banking { cuts, copies }, mut dealt) = (banking, HashMap::new());
        for site in self.sites {
            let (Touch { node, pointer, writes, .. }, mut banks) = (site.touch, Vec::new());
            for number in self.reached(site, cuts) {
                let loads: &mut u64 = dealt.entry((site.theta, number)).or_default();
                let own = if writes { 0..*copies } else { *loads % copies..*loads % copies + 1 };
                *loads += u64::from(!writes);
                let memory = |copy: u64| first + (copy * banking.banks() + number) as usize;
                banks.extend(own.map(|copy| Bank { number, memory: memory(copy) }));
            }
            // A copy onto itself has one route for both ends, which must reach all that is written.
            let route = Route { banks, form: self.form(site, cuts) };
            layout.routes.entry((node, pointer, whole)).or_insert(route);
        }
    }
}
