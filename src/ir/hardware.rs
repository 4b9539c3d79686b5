//! The parts of an elastic circuit: its operations, and the loop with explicit back edges.
//!
//! In a circuit an `io` edge is a *channel*: a ready/valid handshake with one consumer. Every other
//! edge is a wire with no handshake of its own, which is steady while the channel beside it is
//! valid. So plain logic keeps its usual nodes, and only the operations here know of time.

use smallvec::{SmallVec, smallvec};

use super::{BinaryOp, Def, Graph, Node, NodeKind, Op, Region, Type, Types, Value};

/// An operation of an elastic circuit. `c` is a channel; memories go by number.
///
/// Until a function is converted, an access takes a memory state for its channel, and gives one
/// ahead of its other outputs.
///
/// It is `pub` only because [`Op`] holds it. No path outside the crate names it or its variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hardware {
    /// `c -> c...`: offers each token to this many consumers at once.
    Fork(u32),
    /// `c -> c...`: like a fork, but the first consumer gets a token only when the others have it.
    Issue(u32),
    /// `c... -> c`: waits for a token on each.
    Sync,
    /// `c ->`: drops its tokens.
    Sink,
    /// `c, wires... -> c, wires...`: a queue of this many tokens, each with the values of the
    /// wires. Its registers cut both `valid` and `ready`.
    Buffer(u32),
    /// `c, wires... -> c, wires...`: a buffer of one slot that takes a token in the cycle in which
    /// one leaves, so `ready` is not cut.
    Stage,
    /// `c, wires... -> c, wires...`: a buffer that the schedule shows never to get more tokens than
    /// this many, so it is always ready.
    Hold(u32),
    /// `c, wires... -> c, wires...`: gives what the wires were when the last token passed. After a
    /// reset an `i1` is false.
    Latch,
    /// `c, register, wire -> c`: passes tokens on. With each, the register becomes what the wire
    /// is. It is a parameter of the function, which no caller gives.
    Keep,
    /// `c -> c, c`: passes tokens on. The second channel is a register, which holds this many
    /// tokens after a reset, and gains one whenever one passes.
    Credit(u32),
    /// `c, predicate -> c...`: sends the token where the predicate says.
    Branch,
    /// `c, predicate, (c, wires...)... -> c, wires...`: takes from where the predicate says.
    Mux,
    /// `c, i1, c -> c`: a sync that leaves out the second channel unless the `i1` is true.
    Take,
    /// `c, i1 -> c`: offers its token again and again, until it is taken while the `i1` is false.
    Repeat,
    /// `c, i1 -> c`: starts the iterations of a loop in which nothing waits, and takes its token
    /// when the `i1` of one is false.
    Beat {
        /// The cycles from one iteration to the next.
        interval: u32,
        /// The cycle of an iteration in which the `i1` is its own.
        test: u32,
        /// The cycles for which later iterations keep in step with it.
        depth: u32,
    },
    /// `c -> c, i1`: passes tokens on, and tells whether one is there.
    Active,
    /// `a, b -> product`: the low bits of the product of two signed numbers, each of any width.
    Product(Type),
    /// `dividend, divisor -> word`: the unsigned quotient, which must fit, with the remainder above
    /// it. The conversion finds none.
    Divide(Type),
    /// `i1, a, b -> result`: a product or a shift on an operator that others use too, while their
    /// `i1` is false.
    Share {
        /// Which operator.
        unit: u32,
        /// What it does. `Mul` is as [`Hardware::Product`].
        op: BinaryOp,
        /// The type of the result.
        ty: Type,
    },
    /// `c, arguments... -> c, result`: runs another function of the circuit, which is idle.
    Call {
        /// Its place among the exports.
        function: u32,
        /// The type of the result.
        ty: Type,
    },
    /// `c, arguments... -> c, result`: sends arguments through another function of the circuit,
    /// which takes new ones in every cycle and never waits.
    Pipe {
        /// Its place among the exports.
        function: u32,
        /// Which instance of it, from 0.
        copy: u32,
        /// The cycles until the result is there.
        latency: u32,
        /// How many results it can keep. With none, each is there for just one cycle.
        slots: u32,
        /// The type of the result.
        ty: Type,
    },
    /// `c, address, enable -> c, word`: gives a token for each read that was enabled.
    Load {
        /// Which memory.
        memory: u32,
        /// Which of its ports.
        port: u32,
        /// Whether it may have to leave a port of fixed latency to another access.
        yields: bool,
        /// How many answers it can keep. With none, each is there for just one cycle.
        slots: u32,
        /// If it looks for its address among the announced stores: how many of the latest to
        /// ignore.
        check: Option<u32>,
        /// Whether it takes the word of such a store, instead of waiting to read it.
        forwards: bool,
        /// The type of a word.
        ty: Type,
    },
    /// `c, enable -> c, word`: passes a token on once a queue has a word for it, or if it is not
    /// enabled.
    Pop {
        /// Which end of a queue.
        memory: u32,
        /// Whether the word stays in the queue.
        peeks: bool,
        /// The type of a word.
        ty: Type,
    },
    /// `c, address, word, byte mask ->`, in this memory.
    Store(u32),
    /// `c, address ->`: queues the address of a store to this memory.
    Announce(u32),
    /// `c, word, byte mask ->`: completes the oldest store that is announced to this memory.
    Commit(u32),
    /// `mem -> mem`: keeps accesses behind a loop that may not end. The conversion removes it.
    Barrier,
    /// `mem -> mem`: tells that each pass through its region uses the other half of this memory.
    /// The conversion removes it.
    Turn(u32),
    /// `mem -> mem`: makes the reads in a loop wait until earlier iterations have written. The
    /// conversion removes it.
    Drain {
        /// Which memory.
        memory: u32,
        /// How many iterations earlier the latest one is that they wait for.
        distance: u32,
    },
}

impl Hardware {
    /// The operation's name in messages and in the `.rvsdg` text.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Hardware::Fork(_) => "hw.fork",
            Hardware::Issue(_) => "hw.issue",
            Hardware::Sync => "hw.sync",
            Hardware::Sink => "hw.sink",
            Hardware::Buffer(_) => "hw.buffer",
            Hardware::Stage => "hw.stage",
            Hardware::Hold(_) => "hw.hold",
            Hardware::Latch => "hw.latch",
            Hardware::Keep => "hw.keep",
            Hardware::Credit(_) => "hw.credit",
            Hardware::Branch => "hw.branch",
            Hardware::Mux => "hw.mux",
            Hardware::Take => "hw.take",
            Hardware::Repeat => "hw.repeat",
            Hardware::Beat { .. } => "hw.beat",
            Hardware::Active => "hw.active",
            Hardware::Product(_) => "hw.product",
            Hardware::Divide(_) => "hw.divide",
            Hardware::Share { .. } => "hw.share",
            Hardware::Call { .. } => "hw.call",
            Hardware::Pipe { .. } => "hw.pipe",
            Hardware::Load { .. } => "hw.load",
            Hardware::Pop { .. } => "hw.pop",
            Hardware::Store(_) => "hw.store",
            Hardware::Announce(_) => "hw.announce",
            Hardware::Commit(_) => "hw.commit",
            Hardware::Barrier => "hw.barrier",
            Hardware::Turn(_) => "hw.turn",
            Hardware::Drain { .. } => "hw.drain",
        }
    }

    /// The memory that the operation accesses.
    pub(crate) fn memory(self) -> Option<u32> {
        use Hardware::*;
        match self {
            Load { memory, .. }
            | Pop { memory, .. }
            | Store(memory)
            | Announce(memory)
            | Commit(memory) => Some(memory),
            _ => None,
        }
    }

    pub(super) fn stated_type(&mut self) -> Option<&mut Type> {
        use Hardware::*;
        match self {
            Product(ty) | Divide(ty) | Share { ty, .. } => Some(ty),
            Call { ty, .. } | Pipe { ty, .. } | Load { ty, .. } => Some(ty),
            _ => None,
        }
    }

    /// Whether it is plain logic, which takes no channel.
    pub(crate) fn is_logic(self) -> bool {
        matches!(self, Hardware::Product(_) | Hardware::Divide(_) | Hardware::Share { .. })
    }

    pub(super) fn outputs(self, types: &Types, operands: &[Type]) -> Option<SmallVec<[Type; 4]>> {
        use Hardware::*;
        const C: Type = Type::IO;
        let are_ints = |list: &[Type]| list.iter().all(|&ty| types.width(ty).is_some());
        if let (Product(ty) | Divide(ty), [_, _]) | (Share { ty, .. }, [Type::I1, _, _]) =
            (self, operands)
        {
            return (are_ints(operands) && are_ints(&[ty])).then(|| smallvec![ty]);
        }
        let (&first, rest) = operands.split_first().filter(|(first, _)| first.is_state())?;
        let with_channel = |wires: &[Type]| {
            let are_wires = !wires.iter().any(|ty| ty.is_state());
            are_wires.then(|| [C].into_iter().chain(wires.iter().copied()).collect())
        };
        Some(match (self, rest) {
            (Load { ty, .. }, &[at, Type::I1]) if are_ints(&[at, ty]) => smallvec![first, ty],
            (Pop { ty, .. }, [Type::I1]) if are_ints(&[ty]) => smallvec![first, ty],
            (Call { ty, .. } | Pipe { ty, .. }, _) if are_ints(rest) && are_ints(&[ty]) => {
                smallvec![first, ty]
            }
            (Store(_), [_, _, _]) | (Announce(_), [_]) | (Commit(_), [_, _]) if are_ints(rest) => {
                (first != C).then_some(first).into_iter().collect()
            }
            (Keep, &[own, next]) if own == next && are_ints(rest) => smallvec![first],
            (Barrier | Turn(_) | Drain { distance: 1.., .. }, []) if first != C => smallvec![first],
            _ if first != C => return None,
            (Fork(ways @ 1..) | Issue(ways @ 1..), []) => smallvec![C; ways as usize],
            (Sync, _) if rest.iter().all(|&ty| ty == C) => smallvec![C],
            (Sink, []) => smallvec![],
            (Buffer(1..) | Hold(1..) | Stage | Latch, wires) => with_channel(wires)?,
            (Credit(1..), []) => smallvec![C, C],
            (Active, []) => smallvec![C, Type::I1],
            (Branch, &[predicate]) => smallvec![C; types.arms(predicate)? as usize],
            (Mux, &[predicate, ref arms @ ..]) => {
                let count = types.arms(predicate)? as usize;
                let outputs: SmallVec<_> = with_channel(arms.get(1..arms.len() / count)?)?;
                let agree = arms.len() == count * outputs.len()
                    && arms.chunks(outputs.len()).all(|arm| *arm == *outputs);
                agree.then_some(outputs)?
            }
            (Take, [Type::I1, C]) | (Repeat | Beat { interval: 1.., .. }, [Type::I1]) => {
                smallvec![C]
            }
            _ => return None,
        })
    }

    pub(super) fn expectation(self) -> &'static str {
        use Hardware::*;
        match self {
            Fork(_) | Issue(_) | Sink | Active => "a channel",
            Credit(_) => "a slot or more, and a channel",
            Sync => "channels",
            Buffer(_) | Hold(_) => "a slot or more, a channel and wires",
            Stage | Latch => "a channel and wires",
            Keep => "a channel and two integers of one type",
            Branch => "a channel and a predicate",
            Mux => "a channel, a predicate, and a channel and like wires for each arm",
            Take => "a channel, an i1 and a channel",
            Repeat | Pop { .. } => "a channel and an i1",
            Beat { .. } => "an interval of 1 or more, a channel and an i1",
            Product(_) | Divide(_) => "two integers",
            Share { .. } => "an i1 and two integers",
            Call { .. } | Pipe { .. } => "a channel and integers",
            Load { .. } => "a channel, an address and an i1",
            Store(_) => "a channel, an address, a word and a mask",
            Announce(_) => "a channel and an address",
            Commit(_) => "a channel, a word and a mask",
            Barrier | Turn(_) => "mem",
            Drain { .. } => "a distance of 1 or more, and mem",
        }
    }
}

impl Graph {
    /// Why a circuit is refused by all that works on programs.
    pub(crate) const NOT_A_PROGRAM: &str =
        "this graph is a hardware circuit, which only the passes `cne` and `dne` work on";

    /// Whether the graph holds a hardware loop or operation.
    pub fn is_hardware(&self) -> bool {
        let is_part = |kind: &_| matches!(kind, NodeKind::Loop | NodeKind::Simple(Op::Hardware(_)));
        self.nodes.values().any(|node| is_part(&node.kind))
    }

    /// The hardware operation that `node` is.
    pub(crate) fn hardware(&self, node: Node) -> Option<Hardware> {
        if let Op::Hardware(op) = self.op(node)? { Some(*op) } else { None }
    }

    /// Whether `node` is a hardware loop.
    pub(crate) fn is_hardware_loop(&self, node: Node) -> bool {
        matches!(self.kind(node), NodeKind::Loop)
    }

    /// How many back edges a hardware loop has. They are its body's first arguments and results.
    pub(crate) fn back_edges(&self, node: Node) -> usize {
        self.arguments(self.body(node)).len().saturating_sub(self.inputs(node).len())
    }

    /// Adds an empty hardware loop. The caller pushes the results: back edges, then outputs.
    pub(crate) fn add_loop(&mut self, region: Region) -> Node {
        self.add_node(region, NodeKind::Loop, 1)
    }

    /// Adds the argument of one more back edge, ahead of the entries.
    pub(crate) fn add_back_edge(&mut self, node: Node, ty: Type) -> Value {
        let (body, index) = (self.body(node), self.back_edges(node));
        let argument = self.push_argument(body, ty);
        let arguments = &mut self.regions[body].arguments[index..];
        arguments.rotate_right(1);
        for (&value, index) in arguments.iter().zip(index as u32..) {
            self.values[value].def = Def::Argument(body, index);
        }
        argument
    }
}
