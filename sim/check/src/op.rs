//! The operations that the built-in models and checkers understand.
//!
//! Each says what a client returns for it. Where an operation has nothing to return, such as a
//! write, any value of the type will do. The enums are exhaustive so that a client can match them.

use serde::{Deserialize, Serialize};

macro_rules! operations {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        $item
    )*};
}

operations! {
    /// An operation on one of many independent objects. See [`PerKey`](crate::PerKey).
    pub struct Keyed<K, Op> {
        /// Which object.
        pub key: K,
        /// What is asked of it.
        pub op: Op,
    }

    /// For [`Register`](crate::model::Register). Returns `Option<V>`.
    pub enum RegisterOp<V = u64> {
        /// Returns the value, or `None` if there is none yet.
        Read,
        /// Sets the value.
        Write(V),
        /// Sets the second value if the register holds the first. A mismatch is a failed outcome.
        Cas(V, V),
    }

    /// For [`Kv`](crate::model::Kv). Returns `String`.
    pub enum KvOp<K = String> {
        /// Returns the key's string, which starts empty.
        Get {
            /// The key.
            key: K,
        },
        /// Replaces the key's string.
        Put {
            /// The key.
            key: K,
            /// The new string.
            value: String,
        },
        /// Extends the key's string.
        Append {
            /// The key.
            key: K,
            /// What is added at the end.
            value: String,
        },
    }

    /// For [`Mutex`](crate::model::Mutex). Returns `()`; a refusal is a failed outcome.
    pub enum MutexOp {
        /// Takes the free lock.
        Acquire,
        /// Frees the held lock.
        Release,
    }

    /// For [`Lease`](crate::Lease). Returns a fencing token, `Option<u64>`; a refusal is a failed
    /// outcome.
    pub enum LeaseOp {
        /// Takes or renews the lock, and returns the token granted, if the lock has tokens.
        Acquire,
        /// Gives the lock up.
        Release,
        /// Writes to the guarded resource, and returns the token that the resource accepted.
        Write,
    }

    /// For [`Queue`](crate::model::Queue). Returns `Option<V>`.
    pub enum QueueOp<V = u64> {
        /// Removes and returns the oldest value, or `None` if the queue is empty.
        Dequeue,
        /// Adds a value.
        Enqueue(V),
    }

    /// For [`Log`](crate::model::Log), [`LogPrefix`](crate::LogPrefix) and
    /// [`Session`](crate::Session). Returns `Vec<V>`.
    pub enum LogOp<V = u64> {
        /// Returns the whole log, oldest first.
        Read,
        /// Adds a value at the end.
        Append(V),
    }

    /// For [`Set`](crate::Set), [`SetFull`](crate::SetFull) and [`Comments`](crate::Comments).
    /// Returns `Vec<V>`.
    pub enum SetOp<V = u64> {
        /// Returns every element, in any order.
        Read,
        /// Adds an element.
        Add(V),
    }

    /// For [`Counter`](crate::Counter). Returns `i64`.
    pub enum CounterOp {
        /// Returns the sum.
        Read,
        /// Adds to the sum.
        Add(i64),
    }

    /// For [`Bank`](crate::Bank). Returns `BTreeMap<K, Option<i64>>`.
    pub enum BankOp<K = u64> {
        /// Returns every account's balance, with `None` where the database gave none.
        Read,
        /// Moves money.
        Transfer {
            /// The account that pays.
            from: K,
            /// The account that is paid.
            to: K,
            /// How much.
            amount: i64,
        },
    }

    /// For [`UniqueIds`](crate::UniqueIds). Returns the id.
    pub enum IdOp {
        /// Asks for a new id.
        Generate,
    }

    /// One step of a transaction on registers, for [`RwRegister`](crate::RwRegister),
    /// [`MultiRegister`](crate::model::MultiRegister) and [`LongFork`](crate::LongFork).
    ///
    /// The operation is a `Vec` of steps. It returns `Vec<Option<V>>`, one item for each read.
    pub enum Step<K = u64, V = u64> {
        /// Reads a key.
        #[serde(rename = "r")]
        Read(K),
        /// Sets a key.
        #[serde(rename = "w")]
        Write(K, V),
    }

    /// One step of a transaction on lists, for [`ListAppend`](crate::ListAppend).
    ///
    /// The operation is a `Vec` of steps. It returns `Vec<Vec<V>>`, one list for each read.
    pub enum ListStep<K = u64, V = u64> {
        /// Reads a key's whole list.
        #[serde(rename = "r")]
        Read(K),
        /// Adds a value at the end of a key's list.
        Append(K, V),
    }
}
