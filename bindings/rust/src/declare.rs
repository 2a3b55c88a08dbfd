//! What each kind of declaration in the generated files comes to.

/// An open enum: the driver may give a value that is newer than this crate.
macro_rules! enumeration {
    ($(#[$attribute:meta])* $name:ident($integer:ty) { $($enumerator:ident = $value:expr,)* }) => {
        $(#[$attribute])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $integer);

        $(pub const $enumerator: $name = $name($value);)*

        impl std::fmt::Debug for $name {
            #[allow(unreachable_patterns)] // Of two names for one value, the first is shown.
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match *self {
                    $($enumerator => f.pad(stringify!($enumerator)),)*
                    Self(value) => f.debug_tuple(stringify!($name)).field(&value).finish(),
                }
            }
        }
    };
}

/// A struct or union, which starts as zeroes because the driver wants that of reserved members.
macro_rules! record {
    ($(#[$attribute:meta])* struct $($rest:tt)*) => {
        record!(@any [#[derive(Debug)] $(#[$attribute])*] struct $($rest)*);
    };
    ($(#[$attribute:meta])* union $name:ident $members:tt) => {
        record!(@any [$(#[$attribute])*] union $name $members);

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
    (@any [$($attribute:tt)*] $keyword:tt $name:ident { $($member:ident: $type:ty,)* }) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        $($attribute)*
        pub $keyword $name { $(pub $member: $type,)* }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                // SAFETY: zero is a value of every member: numbers, pointers, optional callbacks.
                unsafe { std::mem::zeroed() }
            }
        }
    };
}

/// A pointer to an object of the driver's.
macro_rules! handle {
    ($name:ident, $tag:ident) => {
        #[repr(C)]
        pub struct $tag {
            _size: [u8; 0],
            _foreign: std::marker::PhantomData<(*mut u8, std::marker::PhantomPinned)>,
        }

        pub type $name = *mut $tag;
    };
}

/// Gives a function a type of the same name. A `use` renames both together, which is how `has!`
/// learns the symbol behind a plain name.
macro_rules! calls {
    ($function:ident, $symbol:ident) => {
        #[doc(hidden)]
        pub enum $function {}

        impl $function {
            pub const SYMBOL: &'static str = stringify!($symbol);
        }
    };
}

/// A function of the loader's that returns a `CUresult`. Once this is inlined, its test for a
/// failure and the caller's are one.
macro_rules! fallible {
    ($(#[$attribute:meta])* fn $symbol:ident($($name:ident: $type:ty),*)) => {
        $(#[$attribute])*
        ///
        /// # Safety
        ///
        /// As in C.
        #[inline]
        pub unsafe extern "C" fn $symbol($($name: $type),*) -> CUresult {
            extern "C" {
                fn $symbol($($name: $type),*) -> CUresult;
            }
            let code = $symbol($($name),*);
            if code != $crate::CUDA_SUCCESS {
                $crate::reason::attribute(code);
            }
            code
        }
    };
}

macro_rules! entry_points {
    ($($(#[$attribute:meta])* fn $symbol:ident($($name:ident: $type:ty),*);)*) => {$(
        fallible!($(#[$attribute])* fn $symbol($($name: $type),*));
        calls!($symbol, $symbol);
    )*};
}

/// Per-thread mode's way to an entry point that takes the stream mode among its `$flags`.
macro_rules! per_thread_by_default {
    (fn $wrapper:ident($($name:ident: $type:ty),*) = $symbol:ident, $flags:ident) => {
        #[doc = concat!("Calls `", stringify!($symbol), "`,")]
        /// which then finds per-thread variants unless the flags ask for the legacy stream.
        ///
        /// # Safety
        ///
        /// As for that function.
        #[inline]
        pub unsafe extern "C" fn $wrapper($($name: $type),*) -> CUresult {
            let $flags = match $flags & u64::from(CU_GET_PROC_ADDRESS_LEGACY_STREAM.0) {
                0 => $flags | u64::from(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0),
                _ => $flags,
            };
            super::symbols::$symbol($($name),*)
        }

        calls!($wrapper, $symbol);
    };
}
