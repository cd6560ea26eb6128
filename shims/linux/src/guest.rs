//! A system call's arguments, and the memory that they point to.
//!
//! Trusting the caller's pointers is the one unsafe step, [`Call::new`]. Handlers are safe code.

use std::ffi::{CStr, c_long};
use std::marker::PhantomData;

/// Why a call failed, by Linux's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Errno(pub(crate) i32);

pub(crate) type Answer<T = usize> = Result<T, Errno>;

#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) number: c_long,
    args: [usize; 6],
}

impl Call {
    /// # Safety
    /// Each pointer, and each pointer reached through one, must be null or valid as the call's
    /// manual page requires until the call returns.
    #[inline]
    pub(crate) unsafe fn new(number: c_long, args: [usize; 6]) -> Self {
        Self { number, args }
    }

    #[inline]
    pub(crate) fn word(&self, index: usize) -> usize {
        self.args[index]
    }

    #[inline]
    pub(crate) fn int(&self, index: usize) -> i32 {
        self.args[index] as i32
    }

    /// An argument that the manual page declares as a pointer to `T`.
    #[inline]
    pub(crate) fn ptr<T: Copy>(&self, index: usize) -> Ptr<T> {
        Ptr(self.args[index], PhantomData)
    }

    /// Has the real kernel answer.
    pub(crate) fn pass_through(&self) -> Answer {
        // SAFETY: the program asked for exactly this call.
        let result = unsafe { crate::raw::syscall(self.number, self.args) };
        usize::try_from(result).map_err(|_| Errno(-result as i32))
    }
}

/// A pointer that the caller of a system call vouched for.
#[derive(Clone, Copy)]
pub(crate) struct Ptr<T>(usize, PhantomData<*mut T>);

impl<T: Copy> Ptr<T> {
    #[inline]
    pub(crate) fn address(self) -> usize {
        self.0
    }

    /// `None` if it is null.
    #[inline]
    pub(crate) fn given(self) -> Option<Self> {
        (self.0 != 0).then_some(self)
    }

    #[inline]
    fn checked(self) -> Answer<*mut T> {
        if self.0 == 0 {
            Err(Errno(libc::EFAULT))
        } else {
            Ok(self.0 as *mut T)
        }
    }

    #[inline]
    pub(crate) fn read(self) -> Answer<T> {
        let pointer = self.checked()?;
        // SAFETY: vouched for in `Call::new`.
        Ok(unsafe { pointer.read_unaligned() })
    }

    #[inline]
    pub(crate) fn write(self, value: T) -> Answer<()> {
        let pointer = self.checked()?;
        // SAFETY: vouched for in `Call::new`.
        unsafe { pointer.write_unaligned(value) };
        Ok(())
    }

    /// For a result that the caller may decline by passing null.
    pub(crate) fn write_if_given(self, value: T) -> Answer<()> {
        self.given().map_or(Ok(()), |pointer| pointer.write(value))
    }
}

impl Ptr<u8> {
    /// The buffer, for as long as the call lasts.
    #[inline]
    pub(crate) fn bytes<'call>(self, len: usize) -> Answer<&'call [u8]> {
        if len == 0 {
            return Ok(&[]);
        }
        let pointer = self.checked()?;
        // SAFETY: vouched for in `Call::new`.
        Ok(unsafe { std::slice::from_raw_parts(pointer, len) })
    }

    /// The buffer to fill, for as long as the call lasts.
    #[inline]
    pub(crate) fn bytes_mut<'call>(self, len: usize) -> Answer<&'call mut [u8]> {
        if len == 0 {
            return Ok(&mut []);
        }
        let pointer = self.checked()?;
        // SAFETY: vouched for in `Call::new`. Handlers only write to it.
        Ok(unsafe { std::slice::from_raw_parts_mut(pointer, len) })
    }

    /// The C string, without its terminator.
    pub(crate) fn text<'call>(self) -> Answer<&'call [u8]> {
        let pointer = self.checked()?;
        // SAFETY: vouched for in `Call::new`.
        Ok(unsafe { CStr::from_ptr(pointer.cast()) }.to_bytes())
    }
}
