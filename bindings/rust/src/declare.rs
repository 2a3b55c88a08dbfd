//! The macros that the generated files are written in.

/// Gives a library's module its generated declarations.
macro_rules! generated {
    ($file:literal) => {
        #[allow(deprecated, non_camel_case_types, non_snake_case, non_upper_case_globals)]
        #[path = $file]
        mod generated;
        pub use generated::*;
    };
}

/// An open enum: the library may give a value that is newer than this crate.
macro_rules! enumeration {
    ($(#[$attribute:meta])* $name:ident($integer:ty) { $($enumerator:ident = $value:expr,)* }) => {
        $(#[$attribute])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $integer);

        $(pub const $enumerator: $name = $name($value);)*

        impl $name {
            #[allow(unreachable_patterns)] // Of two names for one value, the first is given.
            pub(crate) fn enumerator(self) -> Option<&'static str> {
                match self {
                    $($enumerator => Some(stringify!($enumerator)),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.enumerator() {
                    Some(name) => f.pad(name),
                    None => f.debug_tuple(stringify!($name)).field(&self.0).finish(),
                }
            }
        }
    };
}

/// Lets an enum's values be combined, with each other and with the integers that functions take.
macro_rules! flags {
    ($name:ident($integer:ty)) => {
        flags!(@operator $name, $integer, BitOr::bitor, BitOrAssign::bitor_assign, |);
        flags!(@operator $name, $integer, BitAnd::bitand, BitAndAssign::bitand_assign, &);
        flags!(@operator $name, $integer, BitXor::bitxor, BitXorAssign::bitxor_assign, ^);

        impl std::ops::Not for $name {
            type Output = Self;
            #[inline]
            fn not(self) -> Self {
                Self(!self.0)
            }
        }

        impl $name {
            /// Whether every bit of `flags` is set here.
            #[inline]
            pub const fn contains(self, flags: Self) -> bool {
                self.0 & flags.0 == flags.0
            }
        }

        impl From<$name> for $integer {
            #[inline]
            fn from(flags: $name) -> Self {
                flags.0
            }
        }

        impl From<$name> for u64 {
            #[inline]
            fn from(flags: $name) -> Self {
                (flags.0 as u32).into()
            }
        }
    };
    (@operator $name:ident, $integer:ty, $trait:ident::$method:ident,
        $assigning:ident::$assign:ident, $operator:tt) => {
        impl std::ops::$trait for $name {
            type Output = Self;
            #[inline]
            fn $method(self, flags: Self) -> Self {
                Self(self.0 $operator flags.0)
            }
        }

        impl std::ops::$assigning for $name {
            #[inline]
            fn $assign(&mut self, flags: Self) {
                *self = *self $operator flags;
            }
        }

        impl std::ops::$trait<$name> for $integer {
            type Output = Self;
            #[inline]
            fn $method(self, flags: $name) -> Self {
                self $operator flags.0
            }
        }

        impl std::ops::$assigning<$name> for $integer {
            #[inline]
            fn $assign(&mut self, flags: $name) {
                *self = *self $operator flags;
            }
        }
    };
}

/// A struct or union, which starts as zeroes because libraries want that of reserved members. A
/// member with a value after it starts as that.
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
    (@any [$($attribute:tt)*] $keyword:tt $name:ident {
        $($member:ident: $type:ty $(= $start:expr)?,)*
    }) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        $($attribute)*
        pub $keyword $name { $(pub $member: $type,)* }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                // SAFETY: zero is a value of every member: numbers, pointers, optional callbacks.
                #[allow(unused_mut)]
                let mut record: Self = unsafe { std::mem::zeroed() };
                $($(record.$member = $start;)?)*
                record
            }
        }
    };
}

/// A pointer to an object of the library's.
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
/// learns the symbol behind a plain name, and whom to ask.
macro_rules! calls {
    ($function:ident, $symbol:ident) => {
        #[doc(hidden)]
        pub enum $function {}

        impl $function {
            pub const SYMBOL: &'static str = stringify!($symbol);
            pub const HAS: fn(&str) -> bool = super::super::has;
        }
    };
}

/// A function of the loader's that returns a status. Once this is inlined, its test for a
/// failure and the caller's are one.
macro_rules! fallible {
    ($(#[$attribute:meta])* fn $symbol:ident($($name:ident: $type:ty),*) -> $status:ty) => {
        $(#[$attribute])*
        ///
        /// # Safety
        ///
        /// As in C.
        #[inline]
        pub unsafe extern "C" fn $symbol($($name: $type),*) -> $status {
            extern "C" {
                fn $symbol($($name: $type),*) -> $status;
            }
            let code = $symbol($($name),*);
            if code.0 != 0 {
                code.attribute();
            }
            code
        }
    };
}

macro_rules! entry_points {
    ($status:ty; $($(#[$attribute:meta])* fn $symbol:ident($($name:ident: $type:ty),*);)*) => {$(
        fallible!($(#[$attribute])* fn $symbol($($name: $type),*) -> $status);
        calls!($symbol, $symbol);
    )*};
}
