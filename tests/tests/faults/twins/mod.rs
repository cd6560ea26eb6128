//! For each fault, a small program that breaks only under it, and its corrected twin that holds.

use super::*;

/// One of the three ways in which a program is run.
struct Trial {
    sim: Sim,
    /// Whether the program is the corrected twin.
    careful: bool,
    faulty: bool,
}

impl Trial {
    /// A node that does only what [`Sim::run_on`] gives it.
    async fn node(&self, name: &str) -> Result<Node> {
        self.sim.node(name).task(idle).start().await
    }

    async fn strike(&self, fault: Fault) -> Result {
        if self.faulty {
            self.sim.inject(fault).await?;
        }
        Ok(())
    }
}

fn promise(holds: bool, words: &str) -> Result {
    holds
        .then_some(())
        .ok_or_else(|| Error::violation("broken", words))
}

/// The three claims about each program, in a module named after its fault.
macro_rules! twins {
    ($($fault:ident: $program:ident($($argument:expr)?),)*) => {$(
        mod $fault {
            use super::*;

            #[seedbed::test(runs = 5)]
            async fn the_program_holds_without_it(sim: Sim) -> Result {
                $program(Trial { sim, careful: false, faulty: false } $(, $argument)?).await
            }

            #[seedbed::test(expect = "broken")]
            async fn the_program_breaks_under_it(sim: Sim) -> Result {
                $program(Trial { sim, careful: false, faulty: true } $(, $argument)?).await
            }

            #[seedbed::test(runs = 30)]
            async fn the_corrected_twin_holds_under_it(sim: Sim) -> Result {
                $program(Trial { sim, careful: true, faulty: true } $(, $argument)?).await
            }
        }
    )*};
}

mod clock;
mod connections;
mod datagrams;
mod disk;
mod process;
