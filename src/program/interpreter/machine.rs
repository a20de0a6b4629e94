//! Carries out the interpreter's steps. This is where each operation gets its meaning.

use std::cell::Cell;
use std::rc::Rc;

use fearless_simd::prelude::*;

use super::super::tape::{HUGE, Op};
use super::tasks::{Kind, Then};
use super::{Interpreter, Step, Stretch, angle};

/// The vectors in a block of lanes. A long one repays decoding; a short one is for a few lanes, or
/// a folded tape.
pub const LONG: usize = 32;
pub const SHORT: usize = 4;

pub trait Machine {
    /// Runs at least the first `used` lanes of a frame.
    fn run(&mut self, frame: &mut [f64], used: usize, rounds: usize);
}

pub fn load<'a, S: Simd>(simd: S, code: &'a Interpreter) -> Box<dyn Machine + 'a> {
    Box::new(Blocks { simd, code, single: None, short: None, long: None })
}

/// Each size of block is set up when first needed.
struct Blocks<'a, S: Simd> {
    simd: S,
    code: &'a Interpreter,
    single: Option<Block<S, 1>>,
    short: Option<Block<S, SHORT>>,
    long: Option<Block<S, LONG>>,
}

impl<S: Simd> Machine for Blocks<'_, S> {
    fn run(&mut self, frame: &mut [f64], used: usize, rounds: usize) {
        let (simd, code, width) = (self.simd, self.code, S::f64s::LEN);
        let mut first = 0;
        while first < used {
            macro_rules! run {
                ($size:ident) => {
                    self.$size
                        .get_or_insert_with(|| Block::new(simd, code))
                        .run(&mut frame[first..], rounds)
                };
            }
            let room = code.layout.lanes.max(code.width) - first;
            first += match room / width {
                LONG.. if used - first > 3 * SHORT * width => run!(long),
                SHORT.. => run!(short),
                _ => run!(single),
            };
        }
    }
}

struct Block<S: Simd, const N: usize> {
    simd: S,
    parts: [Vec<Decoded<S, N>>; 2],
    /// The floats from one round's part of the frame to the next.
    advance: usize,
}

/// Steps point straight at their slots: with one lane, indexing would be half of the work.
type Slot<S, const N: usize> = Rc<[Cell<<S as Simd>::f64s>; N]>;
type Kernel<S, const N: usize> = fn(&[Step<Slot<S, N>>], &mut Round<S>);
type Decoded<S, const N: usize> = (Kernel<S, N>, Vec<Step<Slot<S, N>>>);

struct Round<'f, S> {
    simd: S,
    frame: &'f mut [f64],
    /// How far its part of the frame lies from the first round's.
    shift: usize,
}

impl<S: Simd, const N: usize> Block<S, N> {
    fn new(simd: S, code: &Interpreter) -> Self {
        let mut rows = code.constants.chunks(code.width);
        let slot = |_| {
            let row = rows.next().unwrap_or(&[0.0]);
            let lane = |lane: usize| row[lane & (row.len() - 1)];
            let vector = |g| S::f64s::from_fn(simd, |i| lane(g * S::f64s::LEN + i));
            Rc::new(std::array::from_fn(|g| Cell::new(vector(g))))
        };
        let slots: Vec<Slot<S, N>> = (0..code.slots).map(slot).collect();
        let point = |&Step { slots: numbers, detail }: &Step<u32>| Step {
            slots: numbers.map(|number| Rc::clone(&slots[number as usize])),
            detail,
        };
        let lone = code.layout.lanes.max(code.width) == 1;
        let decode = |stretches: &Vec<Stretch>| {
            let decode = |(kind, steps): &Stretch| {
                (kernel::<S, N>(*kind, lone), steps.iter().map(point).collect())
            };
            stretches.iter().map(decode).collect()
        };
        Self {
            simd,
            parts: [&code.prologue, &code.round].map(decode),
            advance: code.layout.carried * code.layout.lanes,
        }
    }

    /// Runs the lanes at the frame's start, and says how many.
    fn run(&self, frame: &mut [f64], rounds: usize) -> usize {
        let mut round = Round { simd: self.simd, frame, shift: 0 };
        let [prologue, body] = &self.parts;
        prologue.iter().for_each(|(kernel, steps)| kernel(steps, &mut round));
        for _ in 0..rounds {
            body.iter().for_each(|(kernel, steps)| kernel(steps, &mut round));
            round.shift += self.advance;
        }
        N * S::f64s::LEN
    }
}

/// A `lone` lane fills its vector.
fn kernel<S: Simd, const N: usize>(kind: Kind, lone: bool) -> Kernel<S, N> {
    macro_rules! each_step {
        (|$step:ident, $round:ident| $work:expr) => {
            |steps, $round| {
                $round.simd.vectorize(
                    #[inline(always)]
                    || {
                        for $step in steps {
                            $work
                        }
                    },
                )
            }
        };
    }
    macro_rules! floats {
        (|$($operand:ident),*| $value:expr) => {
            each_step!(|step, _round| {
                let [to, $($operand,)* ..] = step.slots.each_ref().map(|slot| &**slot);
                for g in 0..N {
                    $(let $operand = $operand[g].get();)*
                    to[g].set($value);
                }
            })
        };
    }
    macro_rules! words {
        (|$($operand:ident),*| $value:expr) => {
            floats!(|$($operand),*| {
                $(let $operand = $operand.to_bits();)*
                ($value).bitcast()
            })
        };
    }
    macro_rules! pair {
        ($then:ident, |$a:ident, $b:ident| $first:expr) => {
            match $then {
                Then::Add => floats!(|$a, $b, c| $first + c),
                Then::Sub => floats!(|$a, $b, c| $first - c),
                Then::SubFrom => floats!(|$a, $b, c| c - $first),
                Then::Mul => floats!(|$a, $b, c| $first * c),
            }
        };
    }
    macro_rules! read {
        (|$round:ident| $shift:expr) => {
            if N == 1 && lone {
                each_step!(|step, $round| {
                    let value = $round.frame[step.detail as usize + $shift];
                    step.slots[0][0].set(S::f64s::splat($round.simd, value));
                })
            } else {
                each_step!(|step, $round| {
                    let from = &$round.frame[step.detail as usize + $shift..][..N * S::f64s::LEN];
                    for (to, from) in step.slots[0].iter().zip(from.chunks(S::f64s::LEN)) {
                        to.set(S::f64s::from_slice($round.simd, from));
                    }
                })
            }
        };
    }
    macro_rules! shift {
        ($shift:tt) => {
            each_step!(|step, _round| {
                for (to, from) in step.slots[0].iter().zip(&*step.slots[1]) {
                    to.set((from.get().to_bits() $shift step.detail).bitcast());
                }
            })
        };
    }
    match kind {
        Kind::Read(false) => read!(|round| 0),
        Kind::Read(true) => read!(|round| round.shift),
        Kind::Write if N == 1 && lone => each_step!(|step, round| {
            round.frame[step.detail as usize + round.shift] = step.slots[1][0].get()[0];
        }),
        Kind::Write => each_step!(|step, round| {
            let to = &mut round.frame[step.detail as usize + round.shift..][..N * S::f64s::LEN];
            for (to, from) in to.chunks_mut(S::f64s::LEN).zip(&*step.slots[1]) {
                from.get().store_slice(to);
            }
        }),
        Kind::Pair(Op::Add, then) => pair!(then, |a, b| a + b),
        Kind::Pair(Op::Sub, then) => pair!(then, |a, b| a - b),
        Kind::Pair(_, then) => pair!(then, |a, b| a * b),
        Kind::Apply(op) => match op {
            Op::Add => floats!(|a, b| a + b),
            Op::Sub => floats!(|a, b| a - b),
            Op::Mul => floats!(|a, b| a * b),
            Op::Div => floats!(|a, b| a / b),
            Op::Min => floats!(|a, b| a.simd_lt(b).select(a, b)),
            Op::Max => floats!(|a, b| b.simd_lt(a).select(a, b)),
            Op::Lt => floats!(|a, b| a.simd_lt(b).to_vector().bitcast()),
            Op::Le => floats!(|a, b| a.simd_le(b).to_vector().bitcast()),
            Op::Eq => floats!(|a, b| a.simd_eq(b).to_vector().bitcast()),
            Op::Ne => floats!(|a, b| (!a.simd_eq(b)).to_vector().bitcast()),
            Op::And => words!(|a, b| a & b),
            Op::Or => words!(|a, b| a | b),
            Op::Xor => words!(|a, b| a ^ b),
            Op::IntAdd => words!(|a, b| a + b),
            Op::IntSub => words!(|a, b| a - b),
            Op::Sqrt => floats!(|a| a.sqrt()),
            Op::Floor => floats!(|a| a.floor()),
            Op::Shl(_) => shift!(<<),
            Op::Shr(_) => shift!(>>),
            Op::Select => words!(|mask, set, clear| mask & set | !mask & clear),
            Op::Splat => each_step!(|step, round| {
                let value = S::f64s::splat(round.simd, step.slots[1][0].get()[0]);
                step.slots[0].iter().for_each(|to| to.set(value));
            }),
            Op::Huge(_) => each_step!(|step, _round| {
                let [to, angles, otherwise] = [0, 1, 2].map(|at| &*step.slots[at]);
                for g in 0..N {
                    let (angles, values) = (angles[g].get(), otherwise[g].get());
                    let huge = angles.abs().simd_gt(HUGE).any_true();
                    to[g].set(if huge {
                        reduced::<S>(angles, values, step.detail)
                    } else {
                        values
                    });
                }
            }),
        },
    }
}

/// Replaces each value whose angle is huge with that part of the angle's reduction.
#[cold]
#[inline(never)]
fn reduced<S: Simd>(angles: S::f64s, mut values: S::f64s, part: u32) -> S::f64s {
    for (value, &angle) in values.as_mut_slice().iter_mut().zip(angles.as_slice()) {
        if angle.abs() > HUGE && angle.is_finite() {
            *value = angle::reduce(angle)[part as usize];
        }
    }
    values
}
