//! The nearest valid choice, for error messages.

/// Longer lists would bury the suggestion.
const MAX_LISTED: usize = 16;

/// The choice most like `typed`, ignoring case.
pub fn nearest<'a>(typed: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.chars().take(64).collect::<String>().to_lowercase();
    let likeness = |choice: &str| {
        let choice = choice.to_lowercase();
        let contains = typed.len() > 2 && choice.contains(&typed);
        strsim::jaro_winkler(&typed, &choice) + f64::from(u8::from(contains))
    };
    let mut best: Option<(f64, &str)> = None;
    for choice in choices {
        let score = likeness(choice);
        if best.is_none_or(|(most, _)| score > most) {
            best = Some((score, choice));
        }
    }
    best.map(|(_, choice)| choice)
}

/// "did you mean `x`? Choices: x, y, z", to end a message with.
pub fn hint<'a>(typed: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<&str> = choices.into_iter().collect();
    match nearest(typed, choices.iter().copied()) {
        None => "there are none to choose from".to_owned(),
        Some(only) if choices.len() == 1 => format!("the only choice is `{only}`"),
        Some(best) if choices.len() > MAX_LISTED => format!("did you mean `{best}`?"),
        Some(best) => format!("did you mean `{best}`? Choices: {}", choices.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_or_a_fragment_finds_its_word() {
        assert_eq!(nearest("gemn", ["axpy", "gemm", "sgemm_cube"]), Some("gemm"));
        assert_eq!(nearest("block_n", ["BLOCK_M", "BLOCK_N"]), Some("BLOCK_N"));
        assert_eq!(nearest("alpha", ["lda", "use_alpha"]), Some("use_alpha"));
    }
}
