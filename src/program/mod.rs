//! Runs a tape over many lanes, as native code where it can and by interpretation elsewhere.
//!
//! A program is either a *map*, run once on each lane, or a *recurrence*, whose outputs become
//! its first inputs in the next round. A recurrence leaves a trail of every state it passed. Its
//! inputs are the *carried* ones, then the *fixed*, then the *streamed*, which the caller writes
//! into the trail for each round. Further outputs go to streamed rows, for later code to read.

mod fold;
mod guards;
mod interpreter;
mod loops;
mod lost;
mod map;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod native;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
#[path = "native/absent.rs"]
mod native;
mod tape;

use std::ops::Range;

use guards::Stop;
use interpreter::Interpreter;
use interpreter::machine::{self, Machine};
use loops::Stages;
pub use loops::{Loop, Table};
pub use map::Points;
use native::Native;
pub use tape::{Node, Op, Tape};

use crate::backend::{Backend, dispatch};
use crate::once::Once;
use crate::vector::Aligned;

/// The most rounds that a recurrence makes in one call.
pub const ROUNDS: usize = 16;

/// Floats that stay in a first-level cache with room to spare.
const CACHED: usize = 3072;

/// Vectors that the code for one round works on.
const MOST_VECTORS: usize = 8;
/// Values that the code for one round may have, over all its vectors, unless one vector has more.
const UNROLLED: usize = 1 << 21;

/// About the most bytes that compiling and running a tape of so many values takes, with so many
/// more in the bodies of its loops.
pub fn footprint(values: usize, looped: usize) -> usize {
    /// Descents on chains and sums of elementary functions take up to 210, native or interpreted.
    const BYTES_PER_VALUE: usize = 320;
    // A body may be compiled for whole rounds, and again for a partial one.
    BYTES_PER_VALUE * (values.max(UNROLLED.min(MOST_VECTORS * values)) + 2 * loops::COPIES * looped)
}

/// Each of so many steps for each of some copies. A copy lags a little behind the one before, so
/// that they do not all want the most registers, or the divider, at once.
fn staggered(steps: usize, copies: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    const LAG: usize = 4;
    (0..steps + LAG * copies.len()).flat_map(move |turn| {
        let each = (0..).step_by(LAG).zip(copies.clone());
        each.map(move |(lag, copy)| (turn.wrapping_sub(lag), copy)).filter(move |it| it.0 < steps)
    })
}

pub struct Program {
    tape: Tape,
    /// The tape without its rare sides, if it has any.
    common: Option<Tape>,
    /// Operations in one round of one lane.
    cost: usize,
    /// If it has loops, the stages for the common sides, and for both.
    stages: Option<[Once<Stages>; 2]>,
    /// The layout for one lane, unless the program has only one number of lanes.
    layout: Layout,
    /// For each back end, the form for one lane and the form for many.
    forms: [[Once<Form>; 2]; Backend::NAMES.len()],
}

struct Form {
    layout: Layout,
    native: Option<Native>,
    /// Native code for both sides.
    careful: Once<Option<Native>>,
    /// For the common sides, and for both.
    interpreters: [Once<Interpreter>; 2],
}

/// Which code runs. Each is native if it can be, and is compiled when first needed.
#[derive(Clone, Copy)]
enum Tier {
    /// Stops where a rare side is needed.
    Common,
    /// Has both sides, and takes over the rounds at which the common code stops.
    Careful,
}

/// Where values lie in a frame: a row of `lanes` floats for each fixed input, then a map's outputs
/// or a recurrence's trail.
#[derive(Clone, Copy)]
struct Layout {
    lanes: usize,
    fixed: usize,
    carried: usize,
    streamed: usize,
    outputs: usize,
}

impl Layout {
    /// Rows in each block of the trail.
    #[inline(always)]
    fn block(self) -> usize {
        self.carried + self.streamed
    }

    fn is_map(self) -> bool {
        self.block() == 0
    }

    /// The carried, the fixed and the streamed inputs. Those of one kind have adjacent rows.
    #[inline(always)]
    fn kinds(self) -> [Range<usize>; 3] {
        let streamed = self.carried + self.fixed;
        [0..self.carried, self.carried..streamed, streamed..streamed + self.streamed]
    }

    /// Whether an input lies in the trail, and so has a new value in each round.
    fn in_trail(self, input: usize) -> bool {
        let [carried, _, streamed] = self.kinds();
        carried.contains(&input) || streamed.contains(&input)
    }

    #[inline(always)]
    fn state(self, round: usize, row: usize) -> usize {
        (self.fixed + round * self.block() + row) * self.lanes
    }

    #[inline(always)]
    fn input(self, input: usize) -> usize {
        match input.checked_sub(self.carried) {
            None => self.state(0, input),
            Some(row) if row < self.fixed => row * self.lanes,
            Some(_) => self.state(0, input - self.fixed),
        }
    }

    /// What is carried goes to the next block. Other outputs are for whoever reads this one.
    #[inline(always)]
    fn output(self, round: usize, row: usize) -> usize {
        self.state(round + usize::from(row < self.carried), row)
    }

    fn len(self) -> usize {
        self.state(ROUNDS, self.outputs.max(self.block()))
    }
}

impl Program {
    pub fn map(tape: &Tape) -> Self {
        Self::new(tape.pruned(), 0, 0, 1)
    }

    /// A recurrence whose first outputs are `carried`, and whose last `streamed` inputs take a new
    /// value in each round.
    pub fn recurrence(tape: &Tape, carried: usize, streamed: usize) -> Self {
        Self::new(tape.pruned(), carried, streamed, 1)
    }

    /// Keeps the operations in the tape's order. Above 1, the `lanes` are the only number it has.
    fn new(tape: Tape, carried: usize, streamed: usize, lanes: usize) -> Self {
        let fixed = tape.inputs.checked_sub(carried + streamed).expect("the tape has the inputs");
        let layout = Layout { lanes, fixed, carried, streamed, outputs: tape.outputs.len() };
        let common = guards::common_sides(&tape);
        let cost = common.as_ref().unwrap_or(&tape).cost();
        let stages = (!tape.loops.is_empty()).then(Default::default);
        Self { tape, common, cost, stages, layout, forms: Default::default() }
    }

    pub fn has_loops(&self) -> bool {
        self.stages.is_some()
    }

    pub fn tape(&self) -> &Tape {
        &self.tape
    }

    fn common(&self) -> &Tape {
        self.common.as_ref().unwrap_or(&self.tape)
    }

    /// Memory to run the program in, with one lane or with as many as suit the program.
    pub fn frame(&self, backend: Backend, wide: bool) -> Frame<'_> {
        let mut frame = self.bare_frame(backend, wide);
        frame.memory.grow(frame.adopt(), f64::NAN);
        frame
    }

    /// A frame with no memory yet.
    fn bare_frame(&self, backend: Backend, wide: bool) -> Frame<'_> {
        let form = self.forms[backend.rank()][usize::from(wide)].get_or_init(|| {
            let mut layout = self.layout;
            let native = match self.stages {
                None => Native::compile(self.common(), backend, wide, &mut layout, None),
                Some(_) => None,
            };
            if self.has_loops() && wide {
                // Every stage's map has at least so many.
                layout.lanes = machine::SHORT * backend.width();
            } else if native.is_none() && wide && layout.lanes == 1 {
                let most = if layout.is_map() { 256 } else { 64 };
                let block = (machine::LONG * backend.width()).min(most);
                layout.lanes = (CACHED / layout.len()).clamp(1, most).next_multiple_of(block);
            }
            Form { layout, native, careful: Once::default(), interpreters: Default::default() }
        });
        Frame {
            program: self,
            form,
            backend,
            memory: Aligned::default(),
            ends: [form.layout.state(0, 0), form.layout.len()],
            machines: [None, None],
        }
    }

    #[cold]
    fn machine<'a>(
        &'a self,
        form: &'a Form,
        backend: Backend,
        both: bool,
    ) -> Box<dyn Machine + 'a> {
        let layout = form.layout;
        let tape = || if both { guards::both_sides(&self.tape) } else { self.common().clone() };
        if let Some(stages) = &self.stages {
            let stages = stages[usize::from(both)].get_or_init(|| Stages::new(&tape()));
            return stages.load(layout, backend);
        }
        let code = form.interpreters[usize::from(both)].get_or_init(|| {
            let tape = &tape();
            // A step on a short block takes about as long as two on one vector.
            let lone = layout.lanes == 1 && !layout.is_map();
            let mut blocks = [(machine::SHORT, 2), (1, 1)].into_iter().filter(|_| lone);
            let folded = blocks.find_map(|(vectors, cost)| {
                let folded = fold::fold(tape, layout, vectors * backend.width())?;
                (cost * folded.nodes.len() < tape.nodes.len()).then_some(folded)
            });
            Interpreter::new(folded.as_ref().unwrap_or(tape), layout)
        });
        dispatch!(backend, simd => machine::load(simd, code))
    }
}

/// Whether programs on this back end run as generated code.
pub fn runs_natively(backend: Backend) -> bool {
    Program::map(&Tape::new(1)).frame(backend, false).form.native.is_some()
}

/// One thread's inputs, outputs and working memory for a program. Lanes start as NaN, which is
/// also what an idle lane should hold, as it never takes a slow path.
pub struct Frame<'a> {
    program: &'a Program,
    form: &'a Form,
    backend: Backend,
    memory: Aligned,
    /// Where the fixed rows end, and where the trail does.
    ends: [usize; 2],
    machines: [Option<Box<dyn Machine + 'a>>; 2],
}

impl<'a> Frame<'a> {
    /// One, or a whole number of the back end's vectors. A recurrence has at most 64.
    #[inline(always)]
    pub fn lanes(&self) -> usize {
        self.form.layout.lanes
    }

    /// The rows in each block of a recurrence's trail.
    #[inline(always)]
    pub fn block(&self) -> usize {
        self.form.layout.block()
    }

    /// Readies this thread to run the frame, and gives the floats of memory that it needs.
    fn adopt(&self) -> usize {
        self.form.native.as_ref().map_or(self.form.layout.len(), Native::prepare)
    }

    /// Lanes are run this many at a time.
    pub fn stride(&self) -> usize {
        if self.program.has_loops() {
            return 1;
        }
        self.form
            .native
            .as_ref()
            .map_or(self.lanes().min(machine::SHORT * self.backend.width()), Native::stride)
    }

    /// Operations in one round of one lane.
    pub fn cost(&self) -> usize {
        self.program.cost
    }

    /// How many lanes are done as soon one after the other as all are together.
    pub fn worth(&self) -> usize {
        self.form.native.as_ref().map_or(1, Native::worth)
    }

    /// The rows of the inputs that are neither carried nor streamed.
    #[inline(always)]
    pub fn fixed(&mut self) -> &mut [f64] {
        self.rows_mut().0
    }

    /// A recurrence's `ROUNDS + 1` blocks of rows, each with the carried inputs and then the
    /// streamed. A round reads its own block, and writes the carried rows of the next.
    #[inline(always)]
    pub fn trail(&mut self) -> &mut [f64] {
        self.rows_mut().1
    }

    /// The fixed rows, and the trail or a map's outputs.
    #[inline(always)]
    pub fn rows(&self) -> (&[f64], &[f64]) {
        self.memory[..self.ends[1]].split_at(self.ends[0])
    }

    #[inline(always)]
    pub fn rows_mut(&mut self) -> (&mut [f64], &mut [f64]) {
        self.memory[..self.ends[1]].split_at_mut(self.ends[0])
    }

    #[inline(always)]
    pub fn input(&mut self, input: usize) -> &mut [f64] {
        let layout = self.form.layout;
        &mut self.memory[layout.input(input)..][..layout.lanes]
    }

    #[inline(always)]
    pub fn output(&self, output: usize) -> &[f64] {
        let layout = self.form.layout;
        &self.memory[layout.output(0, output)..][..layout.lanes]
    }

    /// Runs a map on at least the first `used` lanes.
    #[inline(always)]
    pub fn run(&mut self, used: usize) {
        self.iterate(used, 1);
    }

    /// Makes up to `ROUNDS` rounds of a recurrence on at least the first `used` lanes.
    #[inline(always)]
    pub fn iterate(&mut self, used: usize, rounds: usize) {
        self.go_through(used, 0..rounds);
    }

    #[inline(always)]
    fn go_through(&mut self, used: usize, rounds: Range<usize>) {
        if let Some(stop) = self.attempt(Tier::Common, 0..used, rounds.clone()) {
            self.recover(stop, used, rounds);
        }
    }

    /// Makes some rounds in a memory that frames of the same shape share.
    #[inline(always)]
    fn iterate_in(&mut self, memory: &mut Aligned, rounds: Range<usize>) {
        std::mem::swap(&mut self.memory, memory);
        self.go_through(self.lanes(), rounds);
        std::mem::swap(&mut self.memory, memory);
    }

    #[inline(always)]
    fn attempt(&mut self, tier: Tier, lanes: Range<usize>, rounds: Range<usize>) -> Option<Stop> {
        let native = match tier {
            Tier::Common => self.form.native.as_ref(),
            Tier::Careful => self.careful(),
        };
        if let Some(native) = native {
            return native.run(&mut self.memory, lanes, rounds);
        }
        let Self { program, form, backend, memory, machines, .. } = self;
        let both = matches!(tier, Tier::Careful);
        machines[usize::from(both)]
            .get_or_insert_with(|| program.machine(form, *backend, both))
            .run(memory, lanes, rounds)
    }

    /// Finishes the lanes that stopped, and then the others up to `used`.
    #[cold]
    fn recover(&mut self, mut stop: Stop, used: usize, all: Range<usize>) {
        let rounds = all.end;
        loop {
            let Stop { lanes, round } = stop;
            self.attempt(Tier::Careful, lanes.clone(), round..round + 1);
            // A run that passes a tie stops once. One that stops again is likely to stay.
            if round + 1 < rounds
                && let Some(again) = self.attempt(Tier::Common, lanes.clone(), round + 1..rounds)
            {
                let from = if again.lanes == lanes { again.round } else { round + 1 };
                self.attempt(Tier::Careful, lanes.clone(), from..rounds);
            }
            let rest = (lanes.end < used)
                .then(|| self.attempt(Tier::Common, lanes.end..used, all.clone()));
            let Some(next) = rest.flatten() else { return };
            stop = next;
        }
    }

    /// Native code for both sides, if there are two, with room made for its working memory.
    fn careful(&mut self) -> Option<&'a Native> {
        let Self { program, form, backend, .. } = *self;
        let common = form.native.as_ref().filter(|_| program.common.is_some())?;
        let careful = form.careful.get_or_init(|| {
            let (tape, mut layout) = (guards::both_sides(&program.tape), form.layout);
            Native::compile(&tape, backend, layout.lanes > 1, &mut layout, Some(common))
        });
        self.memory.grow(careful.as_ref()?.prepare(), f64::NAN);
        careful.as_ref()
    }
}
