//! Timestamps: numbers of which only the order and the small gaps matter.

/// The greatest [`Scale::gap`].
pub const MAX_GAP: u32 = 40;

/// Is given the index of a timestamp's scale and its value, and gives the value to put in its place.
pub type Rename<'a> = &'a mut dyn FnMut(usize, i64) -> i64;

/// Timestamps that are compared with one another or copied to one another, such as Lamport clocks
/// or ticket numbers.
///
/// It is a promise that the protocol and its claims only copy them, compare them, and raise them by
/// a constant. The checker may then rename them in any way that keeps their order and their gaps
/// below `gap`, which makes endless rounds finite. It tries each handler on other numbers too, and
/// stops if that shows the promise to be false.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scale {
    /// The variables that hold them, for results.
    pub names: Vec<String>,
    /// The greatest constant that a step stores among them, or that they are compared with.
    /// Numbers up to this are never renamed.
    pub fixed: Option<i64>,
    /// More than one step adds in all, and more than any offset in a comparison: 2 for `clock + 1`.
    /// It is at most [`MAX_GAP`].
    pub gap: u32,
}
