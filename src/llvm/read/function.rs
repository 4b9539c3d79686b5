//! Parses the body of a function into blocks, and checks that its names are used soundly.

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexSet;

use super::cfg::{Action, Block, Edge, Function, Instruction, Operand, Var};
use super::constant::same_type;
use super::lifetime::Frame;
use super::{Purpose, Reader, omissions};
use crate::ir::limits::ARMS;
use crate::ir::{Location, MatchTable, Op, Signature, Traits, Type};
use crate::llvm::flow::Flow;
use crate::llvm::lex::{Cursor, Fault, Id, Result, Span, Token, invalid};

/// About how many bytes of text define one value.
const BYTES_PER_VALUE: usize = 40;

/// A parsed function, with its flow and what its body shows about it.
pub(super) struct Parsed {
    pub function: Function,
    pub flow: Flow,
    pub traits: Traits,
    /// Whether it calls something like `setjmp`.
    pub resumes: bool,
    /// The promises that were left out, and that no node has a note of.
    pub omissions: Vec<String>,
}

/// What one operand of a phi says.
struct Incoming {
    from: usize,
    to: usize,
    copy: (Var, Operand),
    span: Span,
}

/// A use of a value that is not plainly defined earlier in the same block.
struct FarUse {
    var: Var,
    block: usize,
    span: Span,
}

pub(super) struct Parser<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub function: Function,
    pub traits: Traits,
    pub resumes: bool,
    omissions: Vec<String>,
    pub frame: Frame,
    /// The block being parsed.
    pub block: usize,
    values: HashMap<Id<'a>, Var>,
    labels: HashMap<Id<'a>, usize>,
    /// The block that defines each variable, as far as known.
    homes: Vec<Option<usize>>,
    /// Where each block is first named, until it is defined.
    undefined: Vec<Option<Span>>,
    /// The number of the next unnamed value or block.
    unnamed: u32,
    phis: Vec<(usize, Span)>,
    incoming: Vec<Incoming>,
    far_uses: Vec<FarUse>,
    /// The blocks that hold what cannot be modelled. That matters only if they can be reached.
    skipped: Vec<(usize, Box<Fault>)>,
}

impl<'r, 'a> Parser<'r, 'a> {
    /// Parses from after the opening brace.
    pub fn parse(
        reader: &'r mut Reader<'a>,
        signature: &Signature,
        params: Vec<Option<Id<'a>>>,
        is_recursive: bool,
    ) -> Result<Parsed> {
        // Growing the table would hash every name again.
        let values = HashMap::with_capacity(reader.at.remaining() / BYTES_PER_VALUE);
        let mut parser = Parser {
            reader,
            function: Function::new(signature.result),
            traits: Traits::empty(),
            resumes: false,
            omissions: Vec::new(),
            frame: Frame::new(is_recursive),
            block: 0,
            values,
            labels: HashMap::new(),
            homes: Vec::new(),
            undefined: vec![None; Function::EXIT + 1],
            unnamed: 0,
            phis: Vec::new(),
            incoming: Vec::new(),
            far_uses: Vec::new(),
            skipped: Vec::new(),
        };
        for (id, &ty) in params.into_iter().zip(&signature.params) {
            let var = parser.define(id, parser.reader.at.span())?;
            parser.function.variables[var.index()].ty = Some(ty);
            parser.function.params.push(var);
        }
        while parser.labels.is_empty() || !parser.reader.at.eat("}") {
            if let Err(fault) = parser.parse_block() {
                return Err(parser.skipped.into_iter().next().map_or(fault, |(_, first)| first));
            }
        }
        parser.reader.expect_end()?;
        let flow = parser.check()?;
        let Parser { function, traits, resumes, omissions, .. } = parser;
        Ok(Parsed { function, flow, traits, resumes, omissions })
    }

    /// Records a promise that the graph will not have.
    pub fn omit(&mut self, promise: impl std::fmt::Display) {
        if self.reader.purpose == Purpose::Compare {
            self.omissions.push(promise.to_string());
        }
    }

    fn numbered(&mut self, id: Option<Id<'a>>) -> Id<'a> {
        let id = id.unwrap_or(Id::Number(self.unnamed));
        if let Id::Number(number) = id {
            self.unnamed = number.saturating_add(1);
        }
        id
    }

    fn var(&mut self, id: Id<'a>) -> Var {
        let (function, graph) = (&mut self.function, &mut self.reader.graph);
        let var = *self.values.entry(id).or_insert_with_key(|id| {
            let var = function.variable(None);
            if let Id::Name(name) = id {
                function.variables[var.index()].name = Some(graph.intern(name));
            }
            var
        });
        self.homes.resize(self.function.variables.len(), None);
        var
    }

    fn define(&mut self, id: Option<Id<'a>>, span: Span) -> Result<Var> {
        let id = self.numbered(id);
        let var = self.var(id);
        match self.homes[var.index()].replace(self.block) {
            Some(_) => invalid(span, "a value of this name is already defined"),
            None => Ok(var),
        }
    }

    fn block_named(&mut self, id: Id<'a>, span: Span) -> usize {
        let is_entry = self.labels.is_empty();
        *self.labels.entry(id).or_insert_with(|| {
            if is_entry {
                self.undefined[0] = Some(span);
                return 0;
            }
            self.undefined.push(Some(span));
            self.function.blocks.push(Block::default());
            self.function.blocks.len() - 1
        })
    }

    fn block_reference(&mut self) -> Result<usize> {
        let (span, id) = (self.reader.at.span(), self.reader.at.take_id(Token::Local, "a label")?);
        Ok(self.block_named(id, span))
    }

    fn target(&mut self) -> Result<usize> {
        self.reader.at.expect("label")?;
        match (self.reader.at.span(), self.block_reference()?) {
            (span, 0) => invalid(span, "nothing can branch to the entry block"),
            (_, block) => Ok(block),
        }
    }

    /// A value of type `ty`.
    pub fn operand(&mut self, ty: Type) -> Result<Operand> {
        let (span, operand) = (self.reader.at.span(), self.operand_anywhere(ty)?);
        if let Operand::Var(var) = operand {
            match self.homes[var.index()] {
                Some(home) if home == self.block || home == 0 => {}
                _ => self.far_uses.push(FarUse { var, block: self.block, span }),
            }
        }
        Ok(operand)
    }

    pub fn typed_operand(&mut self) -> Result<(Type, Operand)> {
        let ty = self.reader.data_type()?;
        Ok((ty, self.operand(ty)?))
    }

    fn operand_anywhere(&mut self, ty: Type) -> Result<Operand> {
        if self.reader.at.token != Token::Local {
            let term = self.reader.constant(ty, 0)?;
            return Ok(self.function.constant(term));
        }
        let (span, id) = (self.reader.at.span(), self.reader.at.take_id(Token::Local, "a value")?);
        let var = self.var(id);
        self.function.variables[var.index()].reads += 1;
        self.give_type(var, ty, span).map(|()| Operand::Var(var))
    }

    fn give_type(&mut self, var: Var, ty: Type, span: Span) -> Result<()> {
        let variable = &mut self.function.variables[var.index()];
        if let Some(known) = variable.ty {
            return same_type(&self.reader.graph, known, ty, &span);
        }
        (variable.ty, variable.used_at) = (Some(ty), span);
        Ok(())
    }

    fn parse_block(&mut self) -> Result<()> {
        let at = &mut self.reader.at;
        let (span, is_labelled) = (at.span(), at.token == Token::Label);
        let id = is_labelled.then(|| at.take_id(Token::Label, "a label")).transpose()?;
        let id = self.numbered(id);
        self.block = self.block_named(id, span.clone());
        if self.undefined[self.block].take().is_none() {
            return invalid(span, "a block of this name is already defined");
        }
        let start = self.reader.at.clone();
        match self.statements() {
            Err(fault) if fault.unmodelled => self.skip_block(start, fault),
            parsed => parsed?,
        }
        Ok(())
    }

    fn skip_block(&mut self, mut at: Cursor<'a>, fault: Box<Fault>) {
        while !matches!(at.token, Token::Label | Token::Close | Token::End) {
            at.skip_tree();
        }
        self.reader.at = at;
        self.skipped.push((self.block, fault));
    }

    fn statements(&mut self) -> Result<()> {
        loop {
            let at = &mut self.reader.at;
            match (at.token, at.text) {
                (Token::Record, _) => {
                    let kind = at.advance();
                    self.debug_record(&kind["#dbg_".len()..]);
                }
                (Token::Word, "ret" | "br" | "switch" | "unreachable" | "to") => {
                    return self.terminator();
                }
                _ => self.statement()?,
            }
        }
    }

    /// Skips the operands of a debug record or intrinsic, and takes a variable's name from them.
    /// The IR's own names may be missing, or have a number added that makes them unique.
    pub fn debug_record(&mut self, kind: &str) {
        let operands = self.reader.at.clone();
        self.reader.at.skip_tree();
        if let Some((id, name)) = self.reader.described(operands)
            && let Some(var) = self.values.get(&id)
        {
            let known = &mut self.function.variables[var.index()].name;
            if kind == "declare" || kind == "value" && known.is_none() {
                *known = Some(self.reader.graph.intern(&name));
            }
        }
    }

    fn statement(&mut self) -> Result<()> {
        let at = &mut self.reader.at;
        let (name_span, is_named) = (at.span(), at.token == Token::Local);
        let id = is_named.then(|| at.take_id(Token::Local, "a name")).transpose()?;
        if is_named {
            at.expect("=")?;
        }
        let span = at.span();
        if at.eat("phi") {
            let var = self.define(id, name_span)?;
            return self.phi(var, span);
        }
        let (mut instruction, has_result) = self.instruction()?;
        if has_result {
            let var = *instruction.result.insert(self.define(id, name_span)?);
            if let (Action::Op(Op::Alloca { ty, .. }), []) =
                (&instruction.action, &instruction.operands[..])
            {
                self.frame.add(var, self.reader.graph.types().size(*ty));
            }
        } else if is_named {
            return invalid(name_span, "this instruction has no result to name");
        }
        let first = self.omissions.len();
        (instruction.span, instruction.location) = (span, self.attachments()?.0);
        if let Action::Op(Op::Load(..) | Op::Store(_) | Op::Call(_)) = instruction.action {
            let own = self.omissions.split_off(first);
            instruction.notes = omissions::noted(&mut self.reader.graph, instruction.notes, &own);
        }
        self.function.blocks[self.block].instructions.push(instruction);
        Ok(())
    }

    /// Reads `, !kind !12` and returns the location and the loop's node.
    fn attachments(&mut self) -> Result<(Option<Location>, Option<&'a str>)> {
        let (mut location, mut loop_node, text) = (None, None, self.reader.text);
        while self.reader.at.eat(",") {
            let kind = self.reader.at.take(Token::Metadata, "a metadata attachment")?;
            let node = self.reader.at.text;
            self.reader.at.skip_metadata()?;
            match kind {
                "!dbg" => location = self.reader.location(node),
                "!llvm.loop" => loop_node = Some(node),
                _ if self.reader.purpose == Purpose::Compare && omissions::is_promise(kind) => {
                    let span = self.reader.outline.nodes.get(node).cloned();
                    self.omit(format_args!("{kind} {}", span.map_or(node, |it| text[it].trim())));
                }
                _ => {}
            }
        }
        Ok((location, loop_node))
    }

    fn phi(&mut self, var: Var, span: Span) -> Result<()> {
        if self.block == 0 || !self.function.blocks[self.block].instructions.is_empty() {
            return invalid(span, "a phi must stand at the start of a block other than the entry");
        }
        for (name, _) in self.reader.flags().iter_names() {
            self.omit(format_args!("phi {}", name.to_lowercase()));
        }
        let ty = self.reader.data_type()?;
        self.give_type(var, ty, span.clone())?;
        self.phis.push((self.block, span));
        while self.reader.at.eat("[") {
            let (span, operand) = (self.reader.at.span(), self.operand_anywhere(ty)?);
            self.reader.at.expect(",")?;
            let from = self.block_reference()?;
            self.reader.at.expect("]")?;
            self.incoming.push(Incoming { from, to: self.block, copy: (var, operand), span });
            self.reader.at.eat_item_comma();
        }
        self.attachments().map(drop)
    }

    fn terminator(&mut self) -> Result<()> {
        let (span, count) =
            (self.reader.at.span(), self.function.blocks[self.block].instructions.len());
        let is_invoke = self.reader.at.text == "to";
        let is_branch = self.reader.at.text == "switch"
            || self.reader.at.text == "br" && self.reader.at.ahead().text == "i1";
        let (predicate, edges) = match self.reader.at.advance() {
            "ret" => (None, vec![self.return_edge()?]),
            "br" if self.reader.at.text == "label" => (None, vec![Edge::to(self.target()?)]),
            "br" => {
                self.reader.at.expect("i1")?;
                let condition = self.operand(Type::I1)?;
                let yes = self.reader.at.expect(",").and_then(|()| self.target())?;
                let no = self.reader.at.expect(",").and_then(|()| self.target())?;
                let targets = if yes == no { &[yes][..] } else { &[no, yes] };
                (Some(condition), targets.iter().copied().map(Edge::to).collect())
            }
            "switch" => self.switch()?,
            "to" => (None, vec![self.after_invoke(span.clone())?]),
            _ => {
                let end = Instruction::new(Action::Op(Op::Unreachable), &[]);
                self.function.blocks[self.block].instructions.push(end);
                (None, Vec::new())
            }
        };
        if is_branch && edges.len() == 1 {
            self.omit("a branch with one target");
        }
        let (location, loop_node) = self.attachments()?;
        let hints = loop_node.map(|node| self.reader.loop_hints(node)).transpose()?;
        let block = &mut self.function.blocks[self.block];
        for added in &mut block.instructions[count..] {
            (added.span, added.location) = (span.clone(), location);
        }
        block.predicate = predicate.filter(|_| edges.len() > 1);
        // An `invoke` has its attachments after its labels.
        if let Some(call) = block.instructions.last_mut().filter(|_| is_invoke) {
            call.location = location;
        }
        (block.edges, block.location) = (edges.into_iter().collect(), location);
        block.hints = hints.unwrap_or_default();
        Ok(())
    }

    /// The labels of an `invoke` that has been read as a call. Nothing gets to the second.
    fn after_invoke(&mut self, span: Span) -> Result<Edge> {
        if self.reader.purpose != Purpose::Execute {
            return invalid(span, "`to` is not an instruction");
        }
        let normal = self.target()?;
        self.reader.at.expect("unwind")?;
        self.target().map(|_| Edge::to(normal))
    }

    fn return_edge(&mut self) -> Result<Edge> {
        let mut edge = Edge::to(Function::EXIT);
        match self.function.variables[Var::RESULT.index()].ty {
            None => self.reader.at.expect("void")?,
            Some(expected) => {
                let (span, (ty, value)) = (self.reader.at.span(), self.typed_operand()?);
                same_type(&self.reader.graph, ty, expected, &span)?;
                edge.copies.push((Var::RESULT, value));
            }
        }
        Ok(edge)
    }

    fn switch(&mut self) -> Result<(Option<Operand>, Vec<Edge>)> {
        let (span, (ty, key)) = (self.reader.at.span(), self.typed_operand()?);
        self.reader.at.expect(",")?;
        let mut targets = IndexSet::<usize, DefaultHashBuilder>::default();
        targets.insert(self.target()?);
        self.reader.at.expect("[")?;
        let (mut cases, mut seen) = (Vec::new(), HashSet::new());
        while !self.reader.at.eat("]") {
            let (span, case) = (self.reader.at.span(), self.reader.typed_constant(0)?);
            same_type(&self.reader.graph, case.ty, ty, &span)?;
            let Some(bits) =
                case.as_data().and_then(|it| it.as_bits()).filter(|&it| seen.insert(it.clone()))
            else {
                return invalid(span, "each case must be a different integer");
            };
            self.reader.at.expect(",")?;
            cases.push((bits.clone(), targets.insert_full(self.target()?).0 as u32));
        }
        let edges = targets.iter().copied().map(Edge::to).collect();
        if targets.len() > ARMS as usize {
            return invalid(span, format_args!("a switch has at most {ARMS} targets"));
        }
        if targets.len() == 1 {
            return Ok((None, edges));
        }
        let selector = self.function.selector(self.reader.graph.types_mut(), targets.len());
        self.function.variables[selector.index()].reads = 1;
        let ty = self.reader.graph.types_mut().predicate(targets.len() as u32);
        let table = Box::new(MatchTable { ty, cases, default: 0 });
        let mut choice = Instruction::new(Action::Op(Op::Match(table)), &[key]);
        choice.result = Some(selector);
        self.function.blocks[self.block].instructions.push(choice);
        Ok((Some(Operand::Var(selector)), edges))
    }

    /// Moves the phis onto the edges, and checks that each definition comes before its uses.
    fn check(&mut self) -> Result<Flow> {
        let flow = self.function.flow();
        if let Some((_, fault)) = self.skipped.iter().find(|(block, _)| flow.reaches(*block)) {
            return Err(fault.clone());
        }
        if let Some(span) = self.undefined.iter().flatten().next() {
            return invalid(span.clone(), "there is no block of this name");
        }
        self.place_phis(&flow)?;
        for FarUse { var, block, span } in std::mem::take(&mut self.far_uses) {
            match self.homes[var.index()] {
                None if !self.skipped.is_empty() && !flow.reaches(block) => {}
                None => return invalid(span, "there is no value of this name"),
                Some(home)
                    if flow.reaches(block) && (home == block || !flow.dominates(home, block)) =>
                {
                    return invalid(span, "this value is not defined on every path to here");
                }
                Some(_) => {}
            }
        }
        Ok(flow)
    }

    fn place_phis(&mut self, flow: &Flow) -> Result<()> {
        let mut phis = vec![0; self.function.blocks.len()];
        let mut edges = HashMap::new();
        for &(block, _) in &self.phis {
            phis[block] += 1;
            if phis[block] == 1 {
                edges.extend(
                    flow.predecessors[block].iter().map(|&(from, edge)| ((from, block), edge)),
                );
            }
        }
        for Incoming { from, to, copy, span } in std::mem::take(&mut self.incoming) {
            if let Operand::Var(var) = copy.1
                && self.homes[var.index()] != Some(from)
            {
                self.far_uses.push(FarUse { var, block: from, span: span.clone() });
            }
            let Some(&edge) = edges.get(&(from, to)) else {
                if flow.reaches(from)
                    && (flow.reaches(to) || self.reader.purpose != Purpose::Execute)
                {
                    return invalid(span, "this value's block does not branch here");
                }
                continue;
            };
            // A switch with two cases for one block gives the value twice.
            let copies = &mut self.function.blocks[from].edges[edge].copies;
            if copies.last().is_none_or(|last| last.0 != copy.0) {
                copies.push(copy);
            }
        }
        for (block, span) in &self.phis {
            let count = std::mem::take(&mut phis[*block]);
            let copies = |&(from, edge): &(usize, usize)| {
                self.function.blocks[from].edges[edge].copies.len()
            };
            if count > 0 && flow.predecessors[*block].iter().any(|edge| copies(edge) != count) {
                return invalid(
                    span.clone(),
                    "a phi here lacks a value for a block that branches to it",
                );
            }
        }
        Ok(())
    }
}
