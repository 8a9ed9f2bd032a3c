//! "Did you mean".

/// The known name that `typo` most resembles, if any is close: it differs by a few edits, or
/// `typo` is its first words, as `deadlock` is of `deadlock-freedom`.
pub fn nearest<'a>(typo: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typo = typo.to_lowercase();
    let tolerance = (typo.len() / 3).min(3);
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let is_short_for_it = name.strip_prefix(&typo).is_some_and(|rest| rest.starts_with('-'));
        let edits = (name.len().abs_diff(typo.len()) <= tolerance)
            .then(|| strsim::osa_distance(&typo, &name));
        edits.filter(|&edits| edits <= tolerance).or(is_short_for_it.then_some(tolerance + 1))
    };
    known.into_iter().filter_map(|name| Some((distance(name)?, name))).min().map(|(_, name)| name)
}

/// Suggests the nearest of `names`, or else lists them.
pub fn suggestion<'a>(typo: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.into_iter().collect();
    match nearest(typo, names.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("there are: {}", names.join(", ")),
    }
}
