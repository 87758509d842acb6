//! Whether what someone has typed means a street's name.

const ABBREVIATIONS: [(&str, &str); 23] = [
    ("st", "street"),
    ("str", "street"),
    ("ave", "avenue"),
    ("av", "avenue"),
    ("blvd", "boulevard"),
    ("rd", "road"),
    ("dr", "drive"),
    ("ln", "lane"),
    ("ct", "court"),
    ("pl", "place"),
    ("sq", "square"),
    ("ter", "terrace"),
    ("hwy", "highway"),
    ("fwy", "freeway"),
    ("pkwy", "parkway"),
    ("expy", "expressway"),
    ("mt", "mount"),
    ("ft", "fort"),
    ("st", "saint"),
    ("n", "north"),
    ("s", "south"),
    ("e", "east"),
    ("w", "west"),
];
const ORDINALS: [&str; 20] = [
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "eighth",
    "ninth",
    "tenth",
    "eleventh",
    "twelfth",
    "thirteenth",
    "fourteenth",
    "fifteenth",
    "sixteenth",
    "seventeenth",
    "eighteenth",
    "nineteenth",
    "twentieth",
];

/// In lower case, with no punctuation. An apostrophe joins, as in O'Farrell.
fn words(text: &str) -> Vec<String> {
    let joined = text.to_lowercase().replace(['\'', '\u{2019}'], "");
    joined.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}

/// Of `third` or `3rd`.
fn ordinal(word: &str) -> Option<usize> {
    let spelled = ORDINALS.iter().position(|ordinal| *ordinal == word).map(|place| place + 1);
    spelled.or_else(|| ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)?.parse().ok()))
}

fn means(typed: &str, word: &str) -> bool {
    word.starts_with(typed)
        || ABBREVIATIONS.iter().any(|&pair| pair == (typed, word) || pair == (word, typed))
        || ordinal(typed).is_some_and(|number| ordinal(word) == Some(number))
}

/// The better comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    FromItsStart,
    Elsewhere,
}

pub(super) struct Typed {
    text: String,
    words: Vec<String>,
}

impl Typed {
    pub fn new(text: &str) -> Self {
        Self { text: text.trim().to_lowercase(), words: words(text) }
    }

    pub fn fit(&self, name: &str) -> Option<Fit> {
        let named = words(name);
        let mut rest = named.iter();
        let begins_alike = self.words.first().zip(named.first()).is_some_and(|(typed, word)| means(typed, word));
        let has_words = !self.words.is_empty() && self.words.iter().all(|typed| rest.any(|word| means(typed, word)));
        if has_words && begins_alike {
            Some(Fit::FromItsStart)
        } else {
            (has_words || name.to_lowercase().contains(&self.text)).then_some(Fit::Elsewhere)
        }
    }
}
