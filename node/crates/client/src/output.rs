//! What a command prints.

use std::io::Write;

use anyhow::Result;

/// Unlike `print!`, does not panic when the reader has gone.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    Ok(stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush())?)
}

/// Columns with no borders. Control characters, which a terminal would obey, are replaced.
pub fn table(header: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header.split(','));
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| cell.replace(char::is_control, "\u{fffd}"))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}
