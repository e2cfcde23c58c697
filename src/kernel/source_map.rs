//! From a line of the rendered source, which the compiler names, to the line that the user wrote.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::Kernel;

/// Stands for the file where no template has the line.
const RENDERED: &str = "the rendered source";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: String,
    /// From 1.
    pub line: u32,
    /// The rendered line, without its indentation.
    pub code: String,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A line of a template that prints something: the text between its tags.
#[derive(Debug)]
struct Pattern {
    file: String,
    line: u32,
    pieces: Vec<String>,
}

/// minijinja does not say where its output came from, so lines are matched by their text.
#[derive(Debug)]
pub struct SourceMap {
    rendered: Vec<String>,
    patterns: Vec<Pattern>,
    unprinted: OnceLock<BTreeMap<String, usize>>,
}

impl SourceMap {
    /// For `rendered`, the source of one of `kernel`'s programs, or of a program that has no folder.
    pub fn of(kernel: Option<&Kernel>, rendered: &str) -> Self {
        let named = |kernel: &'_ Kernel| -> Vec<(String, String)> {
            let folder = &kernel.0.folder;
            folder.templates().map(|(name, text)| (folder.path_of(name), text.clone())).collect()
        };
        let templates = kernel.map(named).unwrap_or_default();
        Self::new(templates.iter().map(|(file, text)| (file.clone(), text.as_str())), rendered)
    }

    fn new<'a>(templates: impl Iterator<Item = (String, &'a str)>, rendered: &str) -> Self {
        let mut patterns = Vec::new();
        for (file, text) in templates {
            for (line, text) in (1..).zip(text.lines()) {
                let pieces = literal_pieces(text.trim());
                if text.contains("{{") || pieces.len() == 1 || pieces.iter().any(|piece| !piece.is_empty()) {
                    patterns.push(Pattern { file: file.clone(), line, pieces });
                }
            }
        }
        Self {
            rendered: rendered.lines().map(|line| line.trim().to_owned()).collect(),
            patterns,
            unprinted: OnceLock::new(),
        }
    }

    /// `line` counts from 1. None if the source has no such line.
    pub fn locate(&self, line: u32) -> Option<SourceLine> {
        let at = (line as usize).checked_sub(1)?;
        let code = self.rendered.get(at)?.clone();
        let (file, line) = self.declared(at).or_else(|| self.matched(at)).unwrap_or((RENDERED, line));
        Some(SourceLine { file: file.to_owned(), line, code })
    }

    /// By the nearest `#line 42 "file"` above, which numbers the line after it, as in C.
    fn declared(&self, at: usize) -> Option<(&str, u32)> {
        self.rendered[..at].iter().rev().zip(0..).find_map(|(text, between): (_, u32)| {
            let (first, file) = text.strip_prefix("#line ")?.split_once(' ')?;
            Some((file.trim_matches('"'), first.parse::<u32>().ok()?.checked_add(between)?))
        })
    }

    /// The pattern with most text in common. Among equal lines, the one whose neighbours match for longest,
    /// and then the one whose file has fewest lines that were not printed.
    fn matched(&self, at: usize) -> Option<(&str, u32)> {
        let agreeing = |pairs: &mut dyn Iterator<Item = (&Pattern, &String)>| {
            pairs.take_while(|(pattern, text)| pattern.matches(text)).count()
        };
        let rank = |index: &usize| {
            let (above, below) = self.patterns.split_at(*index);
            let before = agreeing(&mut above.iter().rev().zip(self.rendered[..at].iter().rev()));
            let after = agreeing(&mut below.iter().zip(&self.rendered[at..]));
            (below[0].length(), before + after, Reverse(self.unprinted()[&below[0].file]))
        };
        let is_candidate = |pattern: &Pattern| pattern.length() > 0 && pattern.matches(&self.rendered[at]);
        let best =
            (0..self.patterns.len()).filter(|index| is_candidate(&self.patterns[*index])).max_by_key(rank)?;
        Some((&self.patterns[best].file, self.patterns[best].line))
    }

    /// For each file, how many of its lines were not printed.
    fn unprinted(&self) -> &BTreeMap<String, usize> {
        self.unprinted.get_or_init(|| {
            let mut counts = BTreeMap::new();
            for pattern in &self.patterns {
                let is_printed = self.rendered.iter().any(|text| pattern.matches(text));
                *counts.entry(pattern.file.clone()).or_default() += usize::from(!is_printed);
            }
            counts
        })
    }
}

impl Pattern {
    fn length(&self) -> usize {
        self.pieces.iter().map(|piece| piece.trim().len()).sum()
    }

    fn matches(&self, text: &str) -> bool {
        let [first, between @ .., last] = &self.pieces[..] else { return self.pieces == [text] };
        let inner = text.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
        inner
            .and_then(|inner| {
                between.iter().try_fold(inner, |rest, piece| Some(rest.split_once(piece.as_str())?.1))
            })
            .is_some()
    }
}

/// What is outside the tags. Text between two statements may not be printed, so it is left out too.
fn literal_pieces(mut line: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    let tag = |line: &str| {
        let tags = [("{{", "}}"), ("{%", "%}"), ("{#", "#}")];
        tags.into_iter().filter_map(|(open, close)| Some((line.find(open)?, close))).min()
    };
    while let Some((start, close)) = tag(line) {
        pieces.push(line[..start].to_owned());
        let end = if close == "%}" { line[start..].rfind(close) } else { line[start..].find(close) };
        line = end.map_or("", |end| &line[start + end + close.len()..]);
    }
    pieces.push(line.to_owned());
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(template: &str, rendered: &str) -> Vec<String> {
        let map = SourceMap::new([("k.j2".to_owned(), template)].into_iter(), rendered);
        (1..).map_while(|line| map.locate(line)).map(|found| found.to_string()).collect()
    }

    #[test]
    fn a_template_with_no_tags_keeps_its_numbers_though_lines_repeat() {
        let text = "x = load()\nx += 1\nx += 1\nx += 1\nstore(x)";
        assert_eq!(lines(text, text), ["k.j2:1", "k.j2:2", "k.j2:3", "k.j2:4", "k.j2:5"]);
    }

    #[test]
    fn a_line_is_found_in_the_branch_that_printed_it() {
        let template =
            "{% if a %}\nx = 1\ny = f({{ n }})\n{% else %}\nx = 2\ny = f({{ n }})\n{% endif %}\n{{ call() }}";
        assert_eq!(
            lines(template, "x = 2\n  y = f(7)\nother"),
            ["k.j2:5", "k.j2:6", "the rendered source:3"]
        );
    }

    #[test]
    fn a_line_directive_names_the_lines_after_it() {
        assert_eq!(
            lines("", "#line 40 \"/my dir/a.py\"\ndef f():\n  pass")[1..],
            ["/my dir/a.py:40", "/my dir/a.py:41"]
        );
    }
}
