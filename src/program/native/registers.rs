//! Gives each value a register, or a place in memory when the registers run out.
//!
//! The code is a straight line, so every next use is known, and the value evicted is the one
//! needed last (Belady's rule). The first registers hold a recurrence's state from round to round.

use super::super::tape::Op;
use super::schedule::{Plan, Task, Value, WORKING};
use super::{Base, Place, Target};

pub type Register = u8;

#[derive(Clone, Copy)]
pub enum Operand {
    Register(Register),
    Memory(Place),
}

#[derive(Clone, Copy)]
pub enum Instruction {
    Copy(Register, Operand),
    Store(Place, Register),
    /// `to = op(a, b, c)`. Operands that the operation lacks repeat `a`.
    Apply {
        op: Op,
        to: Register,
        a: Register,
        b: Operand,
        c: Register,
    },
    Guard(Register),
}

pub struct Listing {
    pub prologue: Vec<Instruction>,
    pub body: Vec<Instruction>,
    pub spill_len: usize,
}

const NEVER: u32 = u32::MAX;

pub fn allocate(plan: Plan, target: Target) -> Listing {
    let values = plan.homes.len();
    let mut allocator = Allocator {
        target,
        homes: plan.homes,
        held: vec![None; target.registers - target.scratch],
        register_of: vec![None; values],
        next_use: vec![NEVER; values],
        carried_in: vec![None; values],
        pinned: 0,
        hoisted_len: plan.hoisted_len,
        spill_len: plan.hoisted_len,
        free_spills: Vec::new(),
        last_read: Vec::new(),
        code: Vec::new(),
    };
    allocator.block(&plan.prologue);
    for (register, &value) in plan.pinned.iter().enumerate() {
        allocator.code.push(Instruction::Copy(register as Register, allocator.locate(value)));
        allocator.hold(register as Register, value);
    }
    allocator.pinned = plan.pinned.len();
    let prologue = std::mem::take(&mut allocator.code);
    allocator.block(&plan.body);
    Listing { prologue, body: allocator.code, spill_len: allocator.spill_len }
}

struct Allocator {
    target: Target,
    homes: Vec<Option<Place>>,
    held: Vec<Option<Value>>,
    register_of: Vec<Option<Register>>,
    /// The task that next reads each value. The current task's operands are never evicted,
    /// because nothing is needed sooner.
    next_use: Vec<u32>,
    carried_in: Vec<Option<Register>>,
    pinned: usize,
    hoisted_len: usize,
    spill_len: usize,
    free_spills: Vec<Place>,
    /// Spills that the current task still reads: making room for its result must not reuse them.
    last_read: Vec<Place>,
    code: Vec<Instruction>,
}

fn reads(task: &Task) -> &[Value] {
    match task {
        Task::Apply(op, _, operands) => &operands[..op.arity()],
        Task::Store(value, _) | Task::Guard(value) | Task::Carry(value, _) => {
            std::slice::from_ref(value)
        }
    }
}

impl Allocator {
    fn block(&mut self, tasks: &[Task]) {
        self.code.reserve(tasks.len() * 3 / 2);
        let mut later_uses = vec![[NEVER; 3]; tasks.len()];
        for (index, task) in tasks.iter().enumerate().rev() {
            for (later, &value) in later_uses[index].iter_mut().zip(reads(task)) {
                *later = self.next_use[value as usize];
            }
            reads(task).iter().for_each(|&value| self.next_use[value as usize] = index as u32);
            if let Task::Carry(value, register) = *task {
                self.carried_in[value as usize] = Some(register);
            }
        }
        for (task, later) in tasks.iter().zip(later_uses) {
            let instruction = match *task {
                Task::Apply(op, _, operands) => Some(self.operands(op, operands, later)),
                Task::Store(value, place) => {
                    let register = self.fetch(value);
                    self.homes[value as usize].get_or_insert(place);
                    Some(Instruction::Store(place, register))
                }
                Task::Guard(value) => Some(Instruction::Guard(self.fetch(value))),
                Task::Carry(value, to) => {
                    (self.register_of[value as usize] != Some(to)).then(|| {
                        // What it displaces is an input or an output, and so is in the trail too.
                        if let Some(displaced) = self.held[to as usize].take() {
                            self.register_of[displaced as usize] = None;
                        }
                        Instruction::Copy(to, self.locate(value))
                    })
                }
            };
            for (&value, later) in reads(task).iter().zip(later) {
                self.used(value, later);
            }
            let instruction = match (instruction, *task) {
                (Some(Instruction::Apply { op, a, b, c, .. }), Task::Apply(_, value, _)) => {
                    Some(Instruction::Apply { op, to: self.define(value), a, b, c })
                }
                _ => instruction,
            };
            self.code.extend(instruction);
            self.free_spills.append(&mut self.last_read);
        }
    }

    /// Brings an operation's operands within reach. Only the second may stay in memory.
    fn operands(&mut self, op: Op, [mut a, mut b, c]: [Value; 3], later: [u32; 3]) -> Instruction {
        use Op::*;
        if let (Splat, Some(home)) = (op, self.homes[a as usize]) {
            return Instruction::Apply { op, to: 0, a: 0, b: Operand::Memory(home), c: 0 };
        }
        // A core loads fewer values in a cycle than it computes, so spare registers save loads.
        for (value, later) in [a, b].into_iter().zip(later) {
            let free = self.held[self.pinned..].iter().filter(|held| held.is_none());
            if later != NEVER && free.count() > WORKING {
                self.fetch(value);
            }
        }
        let commutes = matches!(op, Add | Mul | Eq | Ne | And | Or | Xor | IntAdd);
        if commutes && self.register_of[a as usize].is_none() {
            (a, b) = (b, a);
        }
        let a = self.fetch(a);
        let c = if op.arity() == 3 { self.fetch(c) } else { a };
        let b = if op.arity() == 1 {
            Operand::Register(a)
        } else {
            // A bit operation on one lane reads two, and would wait for a narrower store to land.
            let stalls = self.target.width == 1
                && matches!(op, And | Or | Xor | IntAdd | IntSub | Select)
                && !matches!(self.locate(b), Operand::Memory(Place(Base::Constants, _)));
            if stalls || !self.target.memory_operands {
                self.fetch(b);
            }
            self.locate(b)
        };
        Instruction::Apply { op, to: a, a, b, c }
    }

    fn locate(&self, value: Value) -> Operand {
        match self.register_of[value as usize] {
            Some(register) => Operand::Register(register),
            None => Operand::Memory(self.homes[value as usize].expect("a live value is somewhere")),
        }
    }

    fn fetch(&mut self, value: Value) -> Register {
        self.register_of[value as usize].unwrap_or_else(|| {
            let register = self.vacate();
            self.code.push(Instruction::Copy(register, self.locate(value)));
            self.hold(register, value);
            register
        })
    }

    fn define(&mut self, value: Value) -> Register {
        let wanted = self.carried_in[value as usize];
        let wanted = wanted.filter(|&register| self.held[register as usize].is_none());
        let register = wanted.unwrap_or_else(|| self.vacate());
        if self.next_use[value as usize] != NEVER {
            self.hold(register, value);
        }
        register
    }

    fn hold(&mut self, register: Register, value: Value) {
        self.held[register as usize] = Some(value);
        self.register_of[value as usize] = Some(register);
    }

    fn used(&mut self, value: Value, later: u32) {
        let was = std::mem::replace(&mut self.next_use[value as usize], later);
        if later != NEVER || was == NEVER {
            return;
        }
        if let Some(register) = self.register_of[value as usize].take() {
            self.held[register as usize] = None;
        }
        if let Some(place @ Place(Base::Spills, at)) = self.homes[value as usize]
            && at as usize >= self.hoisted_len
        {
            self.last_read.push(place);
        }
    }

    fn vacate(&mut self) -> Register {
        if let Some(free) = (self.pinned..self.held.len()).find(|&r| self.held[r].is_none()) {
            return free as Register;
        }
        let held = self.held[self.pinned..].iter().flatten();
        let value =
            *held.max_by_key(|&&value| self.next_use[value as usize]).expect("none is free");
        let register = self.register_of[value as usize].take().expect("the value is held");
        self.held[register as usize] = None;
        if self.homes[value as usize].is_none() {
            let place = self.free_spills.pop().unwrap_or_else(|| {
                self.spill_len += self.target.width;
                Place(Base::Spills, (self.spill_len - self.target.width) as u32)
            });
            self.homes[value as usize] = Some(place);
            self.code.push(Instruction::Store(place, register));
        }
        register
    }
}
