//! The models by which a file can be judged.

use std::fmt;
use std::str::FromStr;

use crate::UnknownName;

macro_rules! model_names {
    ($($variant:ident $name:literal $($alias:literal)*,)*) => {
        /// A built-in model or checker. It prints as, and parses from, its name on the command line.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum ModelName {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl ModelName {
            /// Every model.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn names(self) -> &'static [&'static str] {
                match self {
                    $(Self::$variant => &[$name, $($alias),*],)*
                }
            }
        }
    };
}

model_names! {
    Register "register",
    CasRegister "cas-register",
    MultiRegister "multi-register",
    Kv "kv",
    Mutex "mutex",
    Queue "queue" "fifo-queue",
    Log "log",
    ListAppend "list-append",
    RwRegister "rw-register",
    Set "set",
    SetFull "set-full",
    Counter "counter",
    Bank "bank",
    LongFork "long-fork",
    UniqueIds "unique-ids",
    Comments "comments",
    Sequential "sequential",
    LogPrefix "log-prefix",
    Lease "lease",
    Session "session",
    ReadYourWrites "read-your-writes",
    MonotonicReads "monotonic-reads",
    MonotonicWrites "monotonic-writes",
    WritesFollowReads "writes-follow-reads",
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.names()[0])
    }
}

impl FromStr for ModelName {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        let model = Self::ALL.iter().find(|model| model.names().contains(&name));
        model
            .copied()
            .ok_or_else(|| UnknownName::new(name, Self::ALL))
    }
}
