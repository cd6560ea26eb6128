//! The error of a claim, and the ways in which an entry point can end.

use std::fmt;
use std::panic::Location;
use std::process::ExitCode;

use seedbed_engine::failure::{Cause, Failure};
use seedbed_engine::result::Step;
use seedbed_engine::text;

use crate::evidence::Evidence;
use crate::kernel::failure;

/// What a claim, an entry point or a readiness check returns.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a run fails. `?` makes one from any error, and remembers where.
pub struct Error(Box<Parts>);

struct Parts {
    cause: Cause,
    place: Option<&'static Location<'static>>,
    judged: Option<Box<Judged>>,
}

/// What is known of an error once its claim has a verdict.
pub(crate) struct Judged {
    pub(crate) seed: Option<u64>,
    pub(crate) steps: Vec<Step>,
    pub(crate) evidence: Evidence,
}

impl Error {
    /// A broken promise with a name of your choice, which a claim can
    /// [`expect`](crate::Claim::expect).
    pub fn violation(name: impl Into<String>, message: impl fmt::Display) -> Self {
        Self::new(Cause::violation(name, message.to_string()))
    }

    /// The name of the failure that it makes, such as `lost-ack`, `not-ready` or plain `error`.
    pub fn name(&self) -> &str {
        self.0.cause.name()
    }

    /// The seed of the run that failed, if it is a [verdict's](crate::Verdict::error).
    pub fn seed(&self) -> Option<u64> {
        self.0.judged.as_ref()?.seed
    }

    /// The steps that led to it, if it is a [verdict's](crate::Verdict::error).
    pub fn steps(&self) -> &[Step] {
        self.0.judged.as_ref().map_or(&[], |judged| &judged.steps)
    }

    /// What the claim's runs exercised, if it is a [verdict's](crate::Verdict::error).
    pub fn evidence(&self) -> Option<&Evidence> {
        Some(&self.0.judged.as_ref()?.evidence)
    }

    pub(crate) fn new(cause: Cause) -> Self {
        let (place, judged) = (None, None);
        Self(Box::new(Parts {
            cause,
            place,
            judged,
        }))
    }

    pub(crate) fn judged(mut self, judged: Judged) -> Self {
        self.0.judged = Some(judged.into());
        self
    }

    pub(crate) fn plain(words: impl Into<String>) -> Self {
        Self::new(Cause::Error(vec![words.into()]))
    }

    pub(crate) fn is_false(&self) -> bool {
        matches!(self.0.cause, Cause::False)
    }

    /// As the failure of a run that ends with it now.
    pub(crate) fn failure(&self) -> Failure {
        Failure {
            place: self.0.place.map(ToString::to_string),
            ..failure(self.0.cause.clone())
        }
    }
}

impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    #[track_caller]
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = std::iter::successors(Some(&*error), |error| error.source());
        let mut error = Self::new(Cause::Error(chain.map(ToString::to_string).collect()));
        error.0.place = Some(Location::caller());
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::with_place(&self.failure()))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What a claim, a task node or a readiness check may return: `()`, an `ExitCode`, a `bool`, or a
/// `Result` of one.
pub trait Ending: sealed::IntoResult {}

impl<T: sealed::IntoResult> Ending for T {}

pub(crate) mod sealed {
    pub trait IntoResult {
        fn into_result(self) -> crate::error::Result;
    }
}

impl sealed::IntoResult for () {
    fn into_result(self) -> Result {
        Ok(())
    }
}

impl sealed::IntoResult for std::convert::Infallible {
    fn into_result(self) -> Result {
        match self {}
    }
}

impl sealed::IntoResult for bool {
    fn into_result(self) -> Result {
        self.then_some(()).ok_or_else(|| Error::new(Cause::False))
    }
}

impl sealed::IntoResult for ExitCode {
    fn into_result(self) -> Result {
        (self == Self::SUCCESS)
            .then_some(())
            .ok_or_else(|| Error::plain(format!("it returned {self:?}")))
    }
}

impl<T: Ending, E: Into<Error> + 'static> sealed::IntoResult for Result<T, E> {
    fn into_result(self) -> Result {
        self.map_err(convert)?.into_result()
    }
}

/// Converts an error that did not pass through the user's own `?`, so has no place worth naming.
pub(crate) fn convert<E: Into<Error> + 'static>(error: E) -> Error {
    let is_ours = std::any::TypeId::of::<E>() == std::any::TypeId::of::<Error>();
    let mut error: Error = error.into();
    error.0.place.take_if(|_| !is_ours);
    error
}
