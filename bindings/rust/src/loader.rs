//! The loader's own functions, once for each library: as its C header has them, and safe.

/// Gives a module the loader whose C functions are named here. `unusable_file` is the code that
/// the loader has for a file that it cannot open.
///
/// Programs import several modules whole, and a name that two of them export cannot then be a
/// variable's. So no function here is called `version`, `path` or `symbol`.
macro_rules! loader {
    (
        status: $status:ident,
        unusable_file: $unusable_file:ident,
        load: $load:ident,
        load_with: $load_with:ident,
        resolve_all: $resolve_all:ident,
        has: $has:ident,
        symbol: $symbol:ident,
        last_error: $last_error:ident,
        take_error: $take_error:ident,
        $safe_version:ident: $version:ident,
        $safe_path:ident: $path:ident,
    ) => {
        use std::cell::Cell;
        use std::ffi::{c_char, c_int, c_void, CStr, CString};
        use std::path::{Path, PathBuf};
        use std::ptr::{self, NonNull};

        use $crate::text::{decode, encode, text};

        fallible! {
            /// See [`load`] and [`load_from`].
            fn $load(path: *const c_char) -> $status
        }

        fallible! {
            /// Takes every entry point from `lookup`, which returns null for one that it lacks,
            /// instead of from a file. Call it before anything else; `lookup` may then be called
            /// from any thread.
            fn $load_with(
                lookup: Option<unsafe extern "C" fn(*const c_char, *mut c_void) -> *mut c_void>,
                user: *mut c_void
            ) -> $status
        }

        extern "C" {
            /// See [`resolve_all`].
            pub fn $resolve_all() -> c_int;
            #[doc = concat!("See [`", stringify!($safe_version), "`].")]
            pub fn $version() -> c_int;
            #[doc = concat!("See [`", stringify!($safe_path), "`].")]
            pub fn $path() -> *const c_char;
            /// See [`has()`].
            pub fn $has(symbol: *const c_char) -> c_int;
            /// See [`symbol_address`].
            pub fn $symbol(symbol: *const c_char) -> *mut c_void;
            /// See [`last_error`].
            pub fn $last_error() -> *const c_char;
        }

        /// See [`Error::reason`](crate::Error::reason).
        ///
        /// # Safety
        ///
        /// As in C.
        pub unsafe extern "C" fn $take_error(result: $status) -> *const c_char {
            $crate::reason::take(result)
        }

        /// Searches for the library, as the first call of any function does. May be retried after
        /// a failure.
        pub fn load() -> Result<(), $crate::Error<$status>> {
            unsafe { $load(ptr::null()) }.result()
        }

        /// Loads this file as the library. Fails if another is already loaded.
        ///
        /// # Safety
        ///
        /// Loading a library runs its code, and its functions are trusted to be NVIDIA's.
        pub unsafe fn load_from(path: impl AsRef<Path>) -> Result<(), $crate::Error<$status>> {
            let path = path.as_ref();
            match encode(path) {
                Some(path) => $load(path.as_ptr()).result(),
                None => Err($crate::Error {
                    code: $unusable_file,
                    reason: Some(format!("{path:?} is not a valid file name").into()),
                }),
            }
        }

        /// Looks up every entry point now, as before entering a sandbox. Returns how many the
        /// library has.
        pub fn resolve_all() -> usize {
            unsafe { $resolve_all() as usize }
        }

        /// The CUDA release that the library is of, such as 12040 for 12.4, or `None` if there is
        /// no library or it does not say. Initialises nothing.
        pub fn $safe_version() -> Option<c_int> {
            Some(unsafe { $version() }).filter(|&version| version != 0)
        }

        /// The library's file, or `None` without one.
        pub fn $safe_path() -> Option<PathBuf> {
            let path = unsafe { $path() };
            (!path.is_null()).then(|| decode(unsafe { CStr::from_ptr(path) }))
        }

        /// Whether the library exports exactly this name. See also [`has!`](crate::has!).
        pub fn has(symbol: &str) -> bool {
            CString::new(symbol).is_ok_and(|symbol| unsafe { $has(symbol.as_ptr()) } != 0)
        }

        /// The library's own address for exactly this name. A call through it is not checked.
        pub fn symbol_address(symbol: &str) -> Option<NonNull<c_void>> {
            let symbol = CString::new(symbol).ok()?;
            NonNull::new(unsafe { $symbol(symbol.as_ptr()) })
        }

        /// Why the loader last failed a call on this thread; empty if it never has.
        pub fn last_error() -> String {
            unsafe { text($last_error()) }.unwrap_or_default()
        }

        impl $status {
            /// `Ok` for success alone. The reason is that of this thread's last failure with this
            /// code, if the loader gave it.
            #[inline]
            pub fn result(self) -> Result<(), $crate::Error<Self>> {
                match self.0 {
                    0 => Ok(()),
                    _ => Err(self.error()),
                }
            }

            #[cold]
            fn error(self) -> $crate::Error<Self> {
                // SAFETY: it returns null or a string that lasts until this thread's next call.
                let reason = unsafe { text($take_error(self)) }.map(Box::from);
                $crate::Error { code: self, reason }
            }

            /// Not generic, so that it is compiled here and not in each crate that makes a call.
            #[cold]
            pub(crate) fn attribute(self) {
                $crate::reason::attribute(self)
            }
        }

        impl From<$status> for Result<(), $crate::Error<$status>> {
            #[inline]
            fn from(code: $status) -> Self {
                code.result()
            }
        }

        impl $crate::reason::Loader for $status {
            const TAKE_ERROR: unsafe extern "C" fn(Self) -> *const c_char = {
                extern "C" {
                    fn $take_error(result: $status) -> *const c_char;
                }
                $take_error
            };
            const LAST_ERROR: unsafe extern "C" fn() -> *const c_char = $last_error;

            fn unclaimed() -> &'static std::thread::LocalKey<Cell<Option<Self>>> {
                thread_local!(static CODE: Cell<Option<$status>> = const { Cell::new(None) });
                &CODE
            }
        }
    };
}

/// Whether the library has the symbol that a function calls, whichever module its name comes from.
#[macro_export]
macro_rules! has {
    ($function:path) => {{
        #[allow(deprecated)]
        let present = <$function>::HAS(<$function>::SYMBOL);
        present
    }};
}
