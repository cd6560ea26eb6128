//! Built-in models for [`Linearizable`](crate::Linearizable).

mod kv;
mod log;
mod multi_register;
mod mutex;
mod prefixes;
mod queue;
mod register;
mod unique_enqueues;
mod unique_writes;

pub use kv::Kv;
pub use log::Log;
pub use multi_register::MultiRegister;
pub use mutex::Mutex;
pub use queue::Queue;
pub use register::Register;

/// Gives `new` and `Default` to a model whose only field marks its type parameter.
macro_rules! starts_empty {
    ($model:ident) => {
        impl<T> $model<T> {
            /// The model, starting empty.
            pub fn new() -> Self {
                Self(std::marker::PhantomData)
            }
        }

        impl<T> Default for $model<T> {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}
use starts_empty;
