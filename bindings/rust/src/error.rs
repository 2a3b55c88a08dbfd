use std::fmt;

use crate::CUresult;

/// A failed call: its code and, if the loader failed it, the loader's reason.
#[derive(Clone, PartialEq, Eq)]
pub struct Error<Code = CUresult> {
    pub(crate) code: Code,
    pub(crate) reason: Option<Box<str>>,
}

/// How a library's codes are put into words.
pub trait Describe: Copy {
    /// Whose error an unknown code is.
    const LIBRARY: &'static str;

    fn number(self) -> u32;
    fn name(self) -> Option<String>;
    fn text(self) -> Option<String> {
        None
    }
}

impl<Code: Copy> Error<Code> {
    /// What the call returned.
    pub fn code(&self) -> Code {
        self.code
    }

    /// Why the loader failed the call, or `None` if it was the library that did.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }
}

impl<Code: Describe> fmt::Display for Error<Code> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = self.code.number();
        let Some(name) = self.code.name() else {
            return write!(f, "unknown {} error ({number})", Code::LIBRARY);
        };
        match self.reason().map(String::from).or_else(|| self.code.text()) {
            Some(cause) => write!(f, "{name} ({number}): {cause}"),
            None => write!(f, "{name} ({number})"),
        }
    }
}

/// The sentence again, since this is what `unwrap` and a failing `main` print.
impl<Code: Describe> fmt::Debug for Error<Code> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<Code: Describe> std::error::Error for Error<Code> {}
