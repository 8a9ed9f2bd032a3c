//! Typed indices, so that one kind of number cannot stand for another.

/// An index that is stored as a `u32`.
pub trait Id: Copy {
    fn from_raw(raw: u32) -> Self;
    fn raw(self) -> u32;
}

/// Declares types that implement [`Id`] and index a `TiVec`.
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(pub u32);

        impl $crate::id::Id for $name {
            #[inline(always)]
            fn from_raw(raw: u32) -> Self {
                Self(raw)
            }

            #[inline(always)]
            fn raw(self) -> u32 {
                self.0
            }
        }

        impl From<usize> for $name {
            #[inline(always)]
            fn from(index: usize) -> Self {
                Self(index as u32)
            }
        }

        impl From<$name> for usize {
            #[inline(always)]
            fn from(id: $name) -> Self {
                id.0 as usize
            }
        }
    )*};
}
pub(crate) use ids;

/// The first `count` ids, in order.
pub fn first_ids<I: Id>(count: usize) -> impl DoubleEndedIterator<Item = I> + Clone {
    (0..count as u32).map(I::from_raw)
}
