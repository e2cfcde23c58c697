//! JUnit XML, which CI systems show as tests.

/// One test.
pub struct TestCase {
    pub class: String,
    pub name: String,
    /// Each with its kind.
    pub failures: Vec<(String, String)>,
    pub skipped: Option<String>,
}

pub fn write(suite: &str, cases: &[TestCase]) -> String {
    let failures = cases.iter().filter(|case| !case.failures.is_empty()).count();
    let skipped = cases.iter().filter(|case| case.failures.is_empty() && case.skipped.is_some()).count();
    let counts = format!(r#"tests="{}" failures="{failures}" errors="0""#, cases.len());
    let cases: String = cases.iter().map(case).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  \
         <testsuite name=\"{suite}\" {counts} skipped=\"{skipped}\">\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn case(case: &TestCase) -> String {
    let start = format!(r#"    <testcase classname="{}" name="{}""#, escape(&case.class), escape(&case.name));
    let inside = match (case.failures.first(), &case.skipped) {
        (Some((kind, _)), _) => {
            let all: Vec<String> =
                case.failures.iter().map(|(kind, message)| format!("{kind}: {}", escape(message))).collect();
            format!(r#"<failure type="{kind}" message="{}">{}</failure>"#, all.join("; "), all.join("\n"))
        }
        (None, Some(reason)) => format!(r#"<skipped message="{}"/>"#, escape(reason)),
        (None, None) => return start + "/>\n",
    };
    format!("{start}>\n      {inside}\n    </testcase>\n")
}

fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '<' | '>' | '&' | '"' | '\n' => format!("&#{};", u32::from(c)),
        // XML cannot hold these in any form.
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => " ".to_owned(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}
