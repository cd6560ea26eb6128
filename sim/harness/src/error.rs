//! The error of a claim, and the ways in which an entry point can end.

use std::fmt;
use std::panic::Location;
use std::process::ExitCode;

/// What a claim, an entry point or a readiness check returns.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a run fails. `?` makes one from any error, and remembers where.
pub struct Error {
    pub(crate) name: String,
    pub(crate) message: String,
    pub(crate) place: Option<&'static Location<'static>>,
}

impl Error {
    /// A broken promise with a name of your choice, which a claim can
    /// [`expect`](crate::Claim::expect).
    pub fn violation(name: impl Into<String>, message: impl fmt::Display) -> Self {
        Self {
            name: name.into(),
            message: message.to_string(),
            place: None,
        }
    }

    /// The test asked for something impossible.
    pub(crate) fn misuse(message: impl fmt::Display) -> Self {
        Self::violation("bad-test", message)
    }
}

impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    #[track_caller]
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = std::iter::successors(Some(&*error), |error| error.source());
        let message = chain
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": ");
        Self {
            name: "error".into(),
            message,
            place: Some(Location::caller()),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.place
            .map_or(Ok(()), |place| write!(f, " (at {place})"))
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
        fn into_result(self) -> super::Result;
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
        self.then_some(())
            .ok_or_else(|| Error::violation("error", "it returned false"))
    }
}

impl sealed::IntoResult for ExitCode {
    fn into_result(self) -> Result {
        (self == Self::SUCCESS)
            .then_some(())
            .ok_or_else(|| Error::violation("error", format!("it returned {self:?}")))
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
    let error: Error = error.into();
    Error {
        place: error.place.filter(|_| is_ours),
        ..error
    }
}
