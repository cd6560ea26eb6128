//! The probes.

#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($name:expr) => {{
        #[used]
        #[cfg_attr(target_os = "linux", unsafe(link_section = "seedbed_probes"))]
        static SITE: $crate::__private::Site = $crate::__private::Site {
            name: $name,
            place: ::core::concat!(::core::file!(), ":", ::core::line!()),
        };
        &SITE
    }};
}

/// Fails the run, with a violation of that name, if the condition is false. A format string and
/// its arguments may follow.
#[macro_export]
macro_rules! always {
    ($condition:expr, $name:expr $(,)?) => {
        $crate::always!($condition, $name, "`{}` was false", ::core::stringify!($condition))
    };
    ($condition:expr, $name:expr, $($words:tt)+) => {
        if let ::core::option::Option::Some(simulator) = $crate::__private::simulator() {
            let (site, held): (_, bool) = ($crate::__site!($name), $condition);
            if !held {
                simulator.broken(site, ::core::format_args!($($words)+));
            }
            simulator.reached(site, held);
        }
    };
}

/// Marks a case that tests should meet. A verdict lists it if the condition was never true, and a
/// claim can require it by name.
#[macro_export]
macro_rules! sometimes {
    ($condition:expr, $name:expr $(,)?) => {
        if let ::core::option::Option::Some(simulator) = $crate::__private::simulator() {
            simulator.reached($crate::__site!($name), $condition);
        }
    };
}

/// [`sometimes!`] with no condition.
#[macro_export]
macro_rules! reachable {
    ($name:expr $(,)?) => {
        $crate::sometimes!(true, $name)
    };
}

/// Now and then `true` in a run, for code to take a rare but legal path: an early error, a tiny
/// batch, a delay. The idea and the name are FoundationDB's.
///
/// Each run switches on its own sites. None fires while the test waits for nodes to be ready or
/// to settle.
#[macro_export]
macro_rules! buggify {
    ($name:expr $(,)?) => {
        match $crate::__private::simulator() {
            ::core::option::Option::Some(simulator) => simulator.buggify($crate::__site!($name)),
            ::core::option::Option::None => false,
        }
    };
}

/// Reports this node's present value of something, in its `Display` form. A test's invariants can
/// read it, and guided search explores on from values that are new.
#[macro_export]
macro_rules! state {
    ($name:expr, $value:expr $(,)?) => {
        if let ::core::option::Option::Some(simulator) = $crate::__private::simulator() {
            simulator.state($crate::__site!($name), ::core::format_args!("{}", $value));
        }
    };
}
