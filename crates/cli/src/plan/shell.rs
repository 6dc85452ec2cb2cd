//! Commands for a POSIX shell, in which users' text stays text.

use kubelet_access_engine::text::steers;

/// `None` if a word has a character that cannot be shown as it is.
pub(super) fn line<Word: AsRef<str>>(words: impl IntoIterator<Item = Word>) -> Option<String> {
    let quoted = words.into_iter().map(|word| quote(word.as_ref()));
    Some(quoted.collect::<Option<Vec<_>>>()?.join(" "))
}

pub(super) fn pipeline(lines: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    Some(lines.into_iter().collect::<Option<Vec<_>>>()?.join(" | "))
}

/// Keeps a file that is there already, since somebody may have written in it.
pub(super) fn into_new_file(command: Option<String>, file: &str) -> Option<String> {
    let file = quote(file)?;
    Some(format!("test -s {file} || {} > {file}", command?))
}

fn quote(word: &str) -> Option<String> {
    let is_inert = |it: char| it.is_ascii_alphanumeric() || "_-./:=,+@".contains(it);
    match word {
        _ if word.contains(steers) => None,
        _ if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_inert) => {
            Some(word.into())
        }
        _ => Some(format!("'{}'", word.replace('\'', r"'\''"))),
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_each_word_back() {
        let words = ["a", "", "--role=a:b", "it's $(false) `false` \"a\" \\ * ~ ; #", "é !"];
        let script = line(["printf", "%s|"].iter().chain(&words)).unwrap();
        let output = Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), words.join("|") + "|");
        assert_eq!(line(["a\u{1b}[2J"]), None);
    }
}
