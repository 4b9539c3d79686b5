//! Simple nodes: `name flags modes type, operands details annotations`.

use super::scope::Operand;
use super::{Parser, ROUND, SQUARE};
use crate::ir::{Access, Flags, Hardware, Int, MatchTable, Math, Node, Op, Type, TypeKind, Value};
use crate::text::lex::{Kind, Result, Token};

type Parsed = (Op, Vec<Value>);

impl<'a> Parser<'a> {
    /// The statement after `keyword`, which is to have this many outputs.
    pub(super) fn simple(&mut self, keyword: Token<'a>, outputs: usize) -> Result<Node> {
        let flags: Flags = self.words();
        let (op, operands) = match keyword.text {
            "const" => {
                let ty = self.ty()?;
                (Op::Const(ty, self.constant(ty)?), Vec::new())
            }
            "match" => self.match_table(keyword)?,
            "call" => self.call()?,
            "opaque" => {
                let text = self.graph.intern(&self.tokens.string("the operation's text")?);
                let operands = self.operands()?;
                let result = self.tokens.eat("to").then(|| self.ty()).transpose()?;
                (Op::Opaque(text, result), operands)
            }
            "split" => (Op::Split(outputs as u32), self.operands()?),
            "gep" | "aggregate" | "extract" | "insert" | "shuffle" => self.composite(keyword)?,
            "alloca" | "load" | "store" | "atomicrmw" | "cmpxchg" => self.access(keyword)?,
            name if name.starts_with("hw.") => {
                (Op::Hardware(self.hardware(keyword, outputs as u32)?), self.operands()?)
            }
            name if let Ok(cast) = name.parse() => {
                let operands = self.operands()?;
                (Op::Cast(cast, self.target()?), operands)
            }
            _ => {
                let op = self.plain_op(keyword)?;
                let operands = self.commas(Self::operand)?;
                let operands = self.infer(&op, operands)?;
                (op, operands)
            }
        };
        let node = self.add(keyword, op, &operands)?;
        self.graph.set_flags(node, flags);
        self.annotate(node, keyword).map(|()| node)
    }

    pub(super) fn add(&mut self, at: Token<'a>, op: Op, operands: &[Value]) -> Result<Node> {
        let name = op.name();
        let added = self.graph.try_add_op(self.region, op, operands);
        added.or_else(|error| self.tokens.fail(at, format!("invalid `{name}`: {error}")))
    }

    /// An operation that is fully known before its operands.
    fn plain_op(&mut self, keyword: Token<'a>) -> Result<Op> {
        Ok(match keyword.text {
            "icmp" => Op::Compare(self.tokens.read("a condition, such as `eq` or `slt`")?),
            "fcmp" => Op::FloatCompare(self.tokens.read("a condition, such as `oeq`")?),
            "math" => Op::Math(self.tokens.read("a function, such as `sqrt`")?),
            "rescale" => {
                let [by, bits] = [self.numbered("by")?, self.numbered("bits")?];
                let [by, bits] = [by, bits].map(|it| it.try_into().unwrap_or(u8::MAX));
                Op::Rescale { by, bits }
            }
            "fneg" => Op::FloatNeg,
            "select" => Op::Select,
            "freeze" => Op::Freeze,
            "extractlane" => Op::ExtractLane,
            "insertlane" => Op::InsertLane,
            "memcpy" => Op::MemCopy { overlap: false, volatile: self.tokens.eat("volatile") },
            "memmove" => Op::MemCopy { overlap: true, volatile: self.tokens.eat("volatile") },
            "memset" => Op::MemSet { volatile: self.tokens.eat("volatile") },
            "fence" => Op::Fence(self.tokens.read("an ordering")?),
            "va_arg" => Op::VaArg(self.leading_type()?),
            "join" => Op::Join,
            "progress" => Op::Progress,
            "unreachable" => Op::Unreachable,
            name if let Ok(op) = name.parse() => Op::Binary(op),
            name if let Ok(op) = name.parse() => Op::Float(op),
            name if let Ok(function) = name.parse() => Op::Intrinsic(function),
            name => return self.tokens.fail(keyword, format!("there is no operation `{name}`")),
        })
    }

    fn hardware(&mut self, keyword: Token<'a>, outputs: u32) -> Result<Hardware> {
        Ok(match keyword.text {
            "hw.fork" => Hardware::Fork(outputs),
            "hw.issue" => Hardware::Issue(outputs),
            "hw.sync" => Hardware::Sync,
            "hw.sink" => Hardware::Sink,
            "hw.buffer" => Hardware::Buffer(self.numbered("slots")?),
            "hw.stage" => Hardware::Stage,
            "hw.hold" => Hardware::Hold(self.numbered("slots")?),
            "hw.latch" => Hardware::Latch,
            "hw.keep" => Hardware::Keep,
            "hw.credit" => Hardware::Credit(self.numbered_or("slots", 1)?),
            "hw.branch" => Hardware::Branch,
            "hw.mux" => Hardware::Mux,
            "hw.take" => Hardware::Take,
            "hw.repeat" => Hardware::Repeat,
            "hw.beat" => Hardware::Beat {
                interval: self.numbered("interval")?,
                test: self.numbered("test")?,
                depth: self.numbered("depth")?,
            },
            "hw.active" => Hardware::Active,
            "hw.product" => Hardware::Product(self.leading_type()?),
            "hw.divide" => Hardware::Divide(self.leading_type()?),
            "hw.share" => Hardware::Share {
                unit: self.numbered("unit")?,
                op: self.tokens.read("an operation")?,
                ty: self.leading_type()?,
            },
            "hw.call" => {
                Hardware::Call { function: self.numbered("function")?, ty: self.leading_type()? }
            }
            "hw.pipe" => Hardware::Pipe {
                function: self.numbered("function")?,
                copy: self.numbered_or("copy", 0)?,
                latency: self.numbered("latency")?,
                slots: self.numbered("slots")?,
                ty: self.leading_type()?,
            },
            "hw.load" => Hardware::Load {
                memory: self.numbered("memory")?,
                port: self.numbered_or("port", 0)?,
                yields: self.tokens.eat("yields"),
                slots: self.numbered("slots")?,
                check: self.tokens.at("check").then(|| self.numbered("check")).transpose()?,
                forwards: self.tokens.eat("forwards"),
                ty: self.leading_type()?,
            },
            "hw.pop" => Hardware::Pop {
                memory: self.numbered("memory")?,
                peeks: self.tokens.eat("peeks"),
                ty: self.leading_type()?,
            },
            "hw.turn" => Hardware::Turn(self.numbered("memory")?),
            "hw.store" => Hardware::Store(self.numbered("memory")?),
            "hw.announce" => Hardware::Announce(self.numbered("memory")?),
            "hw.commit" => Hardware::Commit(self.numbered("memory")?),
            "hw.barrier" => Hardware::Barrier,
            "hw.drain" => Hardware::Drain {
                memory: self.numbered("memory")?,
                distance: self.numbered_or("distance", 1)?,
            },
            name => return self.tokens.fail(keyword, format!("there is no operation `{name}`")),
        })
    }

    fn numbered(&mut self, word: &str) -> Result<u32> {
        self.tokens.expect(word)?;
        self.tokens.read("a number")
    }

    fn numbered_or(&mut self, word: &str, default: u32) -> Result<u32> {
        if self.tokens.at(word) { self.numbered(word) } else { Ok(default) }
    }

    fn composite(&mut self, keyword: Token<'a>) -> Result<Parsed> {
        if let "gep" | "aggregate" = keyword.text {
            let ty = self.ty()?;
            let op = if keyword.text == "gep" { Op::Gep(ty) } else { Op::Aggregate(ty) };
            let operands = self.further_operands()?;
            return self.infer(&op, operands).map(|operands| (op, operands));
        }
        let operands = self.operands()?;
        let index = |this: &mut Self| this.tokens.read::<u32>("an index");
        let op = match keyword.text {
            "extract" => Op::Extract(self.list(SQUARE, index)?.into()),
            "insert" => Op::Insert(self.list(SQUARE, index)?.into()),
            _ => {
                let lane =
                    |this: &mut Self| (!this.tokens.eat("poison")).then(|| index(this)).transpose();
                let mask = self.list(SQUARE, lane)?;
                let lane = self.graph.types().lanes(self.graph.ty(operands[0])).1;
                Op::Shuffle(
                    self.intern(keyword, TypeKind::Vector(mask.len() as u32, lane))?,
                    mask.into(),
                )
            }
        };
        Ok((op, operands))
    }

    fn access(&mut self, keyword: Token<'a>) -> Result<Parsed> {
        if keyword.text == "alloca" {
            let ty = self.ty()?;
            let operands = self.further_operands()?;
            let op = Op::Alloca { ty, align: self.alignment_of(ty)? };
            return self.infer(&op, operands).map(|operands| (op, operands));
        }
        let is_rmw = keyword.text == "atomicrmw";
        let rmw = is_rmw.then(|| self.tokens.read("an operation, such as `add`")).transpose()?;
        let is_exchange = keyword.text == "cmpxchg";
        let weak = is_exchange && self.tokens.eat("weak");
        let volatile = self.tokens.eat("volatile");
        let atomic = self.tokens.eat_word(|word| word.parse().ok());
        let failure = is_exchange.then(|| self.tokens.read("two orderings")).transpose()?;
        let loaded = (keyword.text == "load").then(|| self.leading_type()).transpose()?;
        let operands = self.operands()?;
        let stored = operands.get(1).map_or(Type::I8, |&value| self.graph.ty(value));
        let access =
            Access { align: self.alignment_of(loaded.unwrap_or(stored))?, volatile, atomic };
        let op = match (loaded, rmw, failure) {
            (Some(ty), ..) => Op::Load(ty, access),
            (_, Some(op), _) => Op::AtomicRmw(op, access),
            (.., Some(failure)) => Op::CompareExchange { access, failure, weak },
            _ => Op::Store(access),
        };
        Ok((op, operands))
    }

    /// `key [case -> arm, ...] default arm to type`.
    fn match_table(&mut self, keyword: Token<'a>) -> Result<Parsed> {
        let key = self.value(None)?;
        let Some(width) = self.graph.types().width(self.graph.ty(key)) else {
            return self.tokens.fail(keyword, "invalid `match`: its operand must be an integer");
        };
        let cases = self.list(SQUARE, |this| {
            let token = this.tokens.take(Kind::Number, "a case")?;
            let Some(case) = Int::parse(width, token.text) else {
                return this.tokens.fail(token, format!("this is no constant of type i{width}"));
            };
            this.tokens.expect("->")?;
            Ok((case, this.tokens.read("an arm's number")?))
        })?;
        self.tokens.expect("default")?;
        let default = self.tokens.read("an arm's number")?;
        Ok((Op::Match(Box::new(MatchTable { ty: self.target()?, cases, default })), vec![key]))
    }

    /// `type, callee(arguments), mem, io`. The type of a symbol that has been seen can be left out.
    fn call(&mut self) -> Result<Parsed> {
        let stated = self.tokens.at("fn").then(|| self.leading_type()).transpose()?;
        let token = self.tokens.next;
        let mut operands = vec![self.operand()?];
        let name = token.text.starts_with('@').then(|| self.tokens.name(token)).transpose()?;
        let name = name.flatten().map(|name| self.graph.intern(&name));
        let Some(ty) = stated.or_else(|| self.symbol_types.get(&name?).copied()) else {
            let example = format!("call fn(i32) -> i32, {}(...)", token.text);
            return self.tokens.fail(token, format!("this call needs a type, as in `{example}`"));
        };
        operands.extend(self.list(ROUND, Self::operand)?);
        operands.extend(self.further_operands()?);
        self.infer(&Op::Call(ty), operands).map(|operands| (Op::Call(ty), operands))
    }

    fn leading_type(&mut self) -> Result<Type> {
        let ty = self.ty()?;
        self.tokens.expect(",").map(|_| ty)
    }

    fn target(&mut self) -> Result<Type> {
        self.tokens.expect("to")?;
        self.ty()
    }

    fn alignment_of(&mut self, ty: Type) -> Result<u32> {
        Ok(self.alignment()?.unwrap_or(self.graph.types().align(ty) as u32))
    }

    fn operands(&mut self) -> Result<Vec<Value>> {
        self.commas(|this| this.value(None))
    }

    fn further_operands(&mut self) -> Result<Vec<Operand<'a>>> {
        if self.tokens.eat(",") { self.commas(Self::operand) } else { Ok(Vec::new()) }
    }

    /// Gives each bare constant the type that `op` and the other operands call for.
    fn infer(&mut self, op: &Op, operands: Vec<Operand<'a>>) -> Result<Vec<Value>> {
        let shared =
            operands.iter().skip(usize::from(*op == Op::Select)).find_map(
                |operand| match operand {
                    Operand::Value(value) => {
                        Some(self.graph.ty(*value)).filter(|ty| !ty.is_state())
                    }
                    Operand::Bare(_) => None,
                },
            );
        let resolve = |(index, operand): (usize, Operand<'a>)| {
            let types = self.graph.types();
            let ty = match (op, index) {
                (Op::Select, 0) => Some(Type::I1),
                (Op::Binary(_) | Op::Compare(_) | Op::Intrinsic(_) | Op::Select, _) => shared,
                (Op::Math(Math::Ldexp), 1) => Some(Type::I32),
                (Op::Float(_) | Op::FloatCompare(_) | Op::Math(_), _) => shared,
                (Op::Gep(_) | Op::ExtractLane, 1..) | (Op::InsertLane, 2) => Some(Type::I32),
                (Op::MemSet { .. }, 1) => Some(Type::I8),
                (Op::MemSet { .. } | Op::MemCopy { .. }, 2) => Some(Type::I64),
                (&Op::Aggregate(ty), _) => types.element(ty, index as u64).map(|(ty, _)| ty),
                (&Op::Call(ty), 1..) => types
                    .signature(ty)
                    .and_then(|signature| signature.params.get(index - 1).copied()),
                _ => None,
            };
            self.resolve(operand, ty)
        };
        operands.into_iter().enumerate().map(resolve).collect()
    }
}
