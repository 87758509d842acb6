//! What a receiver says of its own fix.

use serde_json::Value;

use crate::position::decimal;

/// In metres. A phone that has fallen back on cell towers states several hundred.
pub const USUAL_MAX_ACCURACY: f64 = 150.0;

const NOT_VALID: &str = "marked as not valid";
const INACCURATE: &str = "its stated accuracy is worse than the limit";

/// Whether a cause is that a fix says it is bad. That is no fault in the input, so even a strict reader goes on.
pub fn is_poor_fix(cause: &str) -> bool {
    cause == NOT_VALID || cause == INACCURATE
}

/// What cannot be read says nothing against the fix.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quality {
    is_invalid: bool,
    metres: Option<f64>,
}

impl Quality {
    /// Each is empty where it is not given.
    pub fn of_cells(valid: &[u8], accuracy: &[u8]) -> Self {
        const NO: [&str; 7] = ["false", "f", "0", "0.0", "no", "n", "no fix"];
        let is_invalid = !valid.is_empty() && NO.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(valid));
        let metres = match std::str::from_utf8(accuracy) {
            Ok(text) if !text.is_empty() => decimal(text.trim_end_matches('m').trim()),
            _ => None,
        };
        Self { is_invalid, metres }
    }

    pub fn of_json(valid: &Value, accuracy: &Value) -> Self {
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) => text.trim().to_owned(),
            other => other.to_string(),
        };
        Self::of_cells(text(valid).as_bytes(), text(accuracy).as_bytes())
    }

    /// A limit of zero lets every fix pass.
    pub fn check(self, max_accuracy: f64) -> Result<(), &'static str> {
        if max_accuracy == 0.0 {
            Ok(())
        } else if self.is_invalid {
            Err(NOT_VALID)
        } else if self.metres.is_some_and(|metres| metres > max_accuracy) {
            Err(INACCURATE)
        } else {
            Ok(())
        }
    }
}
