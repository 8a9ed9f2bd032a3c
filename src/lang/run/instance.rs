//! A model as the engine sees it.

use std::{borrow::Cow, collections::BTreeMap, mem, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Value,
    machine::{Machine, Result},
};
use crate::{
    lang::{
        Model,
        ir::{Field, Handler, Trigger, Use},
        scales::Timestamps,
    },
    protocol::{
        Context, Delivery, Event, Fields, ModelError, Node, Outline, Phase, Protocol, Rename, Turn,
        View,
    },
};

/// A model whose params have values. It must run on the topology for which it was made.
#[derive(Clone, Debug)]
pub struct Instance {
    model: Model,
    params: Vec<Value>,
    outline: Outline,
    nodes: usize,
    timestamps: Arc<Timestamps>,
}

/// A message of one of a model's kinds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    pub(super) kind: usize,
    pub(super) fields: Vec<Value>,
}

impl Instance {
    pub(super) fn new(
        model: Model,
        params: Vec<Value>,
        mut outline: Outline,
        nodes: usize,
    ) -> Self {
        let timestamps = Arc::new(Timestamps::of(&model, &params, nodes));
        outline.scales.clone_from(&timestamps.scales);
        Self { model, params, outline, nodes, timestamps }
    }

    /// By variable, the code that would let it grow without being renamed.
    pub(crate) fn obstacles_to_renaming(&self) -> &BTreeMap<String, String> {
        &self.timestamps.obstacles
    }

    fn machine<'a>(&'a self, at: Context<'a>, vars: impl Into<Cow<'a, [Value]>>) -> Machine<'a> {
        let mut machine = Machine::new(&self.model, at.topology);
        (machine.at, machine.vars, machine.params) = (at, vars.into(), Cow::from(&self.params));
        machine
    }

    fn reads(&self, claim: usize, used: Use) -> bool {
        self.model.program().claims[claim].uses.contains(&used)
    }
}

impl Protocol for Instance {
    type State = Vec<Value>;
    type Message = Message;

    fn initial(&self, at: &Context) -> Result<Vec<Value>> {
        if at.topology.nodes() != self.nodes && !self.outline.scales.is_empty() {
            return Err(ModelError::new(format!("the instance was made for {} nodes", self.nodes)));
        }
        let mut machine = self.machine(*at, Vec::new());
        for var in &self.model.program().vars {
            let first = machine.store(&var.first)?;
            machine.vars.to_mut().push(first);
        }
        Ok(machine.vars.into_owned())
    }

    fn guard(&self, at: &Context, state: &Vec<Value>, event: Event<&Message>) -> Result<bool> {
        let (program, mut machine) = (self.model.program(), self.machine(*at, state));
        let test = match event {
            Event::Request => program.request_when.as_ref(),
            Event::Enter => Some(&program.enter_when),
            Event::Exit => program.exit_when.as_ref(),
            Event::Crash => program.crash_when.as_ref(),
            Event::Restart => program.restart_when.as_ref(),
            _ => return Ok(machine.accept(event)?.is_some()),
        };
        test.map_or(Ok(true), |test| machine.test(test))
    }

    fn handle(
        &self,
        turn: &mut Turn<Message>,
        state: &mut Vec<Value>,
        event: Event<&Message>,
    ) -> Result<()> {
        let mut machine = self.machine(**turn, mem::take(state));
        let outcome = machine.accept(event).and_then(|accepted| {
            let Some((index, handler)) = accepted else { return Ok(()) };
            turn.ran(index);
            machine.run(&handler.body, turn)
        });
        *state = machine.vars.into_owned();
        outcome
    }

    fn outline(&self) -> Outline {
        self.outline.clone()
    }

    fn within_bounds(&self, at: &Context, state: &Vec<Value>) -> Result<bool> {
        Ok(self.machine(*at, state).short_circuit(&self.model.program().bounds, false)?.is_true())
    }

    fn keep_durable(&self, before: &Vec<Value>, fresh: &mut Vec<Value>) {
        for ((var, before), fresh) in self.model.program().vars.iter().zip(before).zip(fresh) {
            if var.durable {
                fresh.clone_from(before);
            }
        }
    }

    fn delivery(&self, message: &Message) -> Delivery {
        let program = self.model.program();
        let takes_all = |handler: &Handler| {
            handler.trigger == Trigger::Message(message.kind) && handler.guard.is_none()
        };
        Delivery {
            reliable: program.messages[message.kind].reliable,
            always_accepted: program.handlers.iter().any(takes_all),
        }
    }

    fn claim(&self, index: usize, view: &View<Vec<Value>, Message>) -> Result<bool> {
        let program = self.model.program();
        let mut machine = Machine::new(&self.model, view.topology);
        (machine.params, machine.view) = (Cow::from(&self.params), Some(view));
        machine.test(&program.claims[index].expr)
    }

    fn blank_unread(&self, claim: usize, phase: &mut Phase, state: &mut Vec<Value>) {
        if !self.reads(claim, Use::AnyPhase) {
            *phase = Phase::Idle;
        }
        for (var, value) in state.iter_mut().enumerate() {
            if !self.reads(claim, Use::AnyVar(var)) {
                *value = Value::None;
            }
        }
    }

    fn reads_message(&self, claim: usize, message: &Message) -> bool {
        self.reads(claim, Use::InFlight(message.kind))
    }

    fn rename_state(&self, node: Node, state: &mut Vec<Value>, rename: Rename) {
        self.timestamps.rename_variables(node, state, rename);
    }

    fn rename_message(&self, from: Node, to: Node, message: &mut Message, rename: Rename) {
        self.timestamps.rename_fields(message.kind, [from, to], &mut message.fields, rename);
    }

    fn show_state(&self, state: &Vec<Value>) -> Fields {
        show(self.model.program().vars.iter().map(|var| &var.field), state)
    }

    fn show_message(&self, message: &Message) -> (String, Fields) {
        let kind = &self.model.program().messages[message.kind];
        (kind.name.clone(), show(&kind.fields, &message.fields))
    }
}

pub fn show<'a>(fields: impl IntoIterator<Item = &'a Field>, values: &[Value]) -> Fields {
    let entry = |(field, value): (&Field, &Value)| (field.name.clone(), value.to_json(&field.ty));
    fields.into_iter().zip(values).map(entry).collect()
}

impl<'a> Machine<'a> {
    /// The first handler whose guard accepts the event. Its names are left bound.
    fn accept(&mut self, event: Event<&Message>) -> Result<Option<(usize, &'a Handler)>> {
        let own = self.at.node;
        let (trigger, peer, fields): (_, _, &[Value]) = match event {
            Event::Request => (Trigger::Request, own, &[]),
            Event::Enter => (Trigger::Enter, own, &[]),
            Event::Exit => (Trigger::Exit, own, &[]),
            Event::Restart => (Trigger::Restart, own, &[]),
            Event::Action(action) => (Trigger::Action(action), own, &[]),
            Event::CrashOf(crashed) => (Trigger::CrashOf, crashed, &[]),
            Event::Deliver { from, message } => {
                (Trigger::Message(message.kind), from, &message.fields)
            }
            Event::Crash => return Ok(None),
        };
        let handlers = self.program.handlers.iter().enumerate();
        for (index, handler) in handlers.filter(|(_, handler)| handler.trigger == trigger) {
            for (pattern, value) in handler.fields.iter().zip(fields) {
                self.bind(pattern, value, handler.span)?;
            }
            self.bind(&handler.peer, &Value::node(peer), handler.span)?;
            if handler.guard.as_ref().map_or(Ok(true), |guard| self.test(guard))? {
                return Ok(Some((index, handler)));
            }
        }
        Ok(None)
    }
}
