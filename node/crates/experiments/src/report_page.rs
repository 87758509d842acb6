//! A page of results that needs no other file: the finding, then captioned plots, then tables.

use std::path::Path;

use anyhow::{Context, Result};
use quick_xml::escape::escape;

use crate::plots::Plot;

const STYLE: &str = "body{font:16px/1.5 system-ui,sans-serif;margin:1.5em auto;max-width:78em;padding:0 1em;color:#1c2733}\
                     p,dl{max-width:48em}.finding{font-size:1.25em}pre{overflow:auto;font-size:13px}dt{font-weight:600}\
                     figure{display:inline-block;vertical-align:top;margin:0 1em 1.5em 0;width:min(600px,100%)}\
                     svg{width:100%;height:auto}figcaption{color:#5d6b7a}td,th{padding:0 .5em;text-align:right}";

pub struct ReportPage {
    pub title: &'static str,
    pub finding: String,
    /// What it was measured on, and how.
    pub inputs: String,
    pub plots: Vec<Plot>,
    pub tables: String,
    /// Each term with its meaning.
    pub terms: &'static [(&'static str, &'static str)],
}

impl ReportPage {
    /// Writes `index.html`, and each plot and its table on their own.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let write = |name: &str, content: &str| {
            let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(folder.join(name), content));
            written.with_context(|| format!("cannot write {}", folder.join(name).display()))
        };
        let title = self.title;
        let mut page = format!(
            "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\
             <title>{title}</title><style>{STYLE}</style><h1>{title}</h1>"
        );
        page += &format!("<p class=finding>{}</p><p>{}</p>", escape(&self.finding), escape(&self.inputs));
        for plot in self.plots.iter().filter(|plot| !plot.is_empty()) {
            let svg = plot.svg()?;
            write(&format!("{}.svg", plot.file), &svg)?;
            let table = plot.table();
            write(&format!("{}.csv", plot.file), &csv(&table)?)?;
            let caption = escape(&plot.caption);
            page += &format!("<figure>{svg}<figcaption>{caption}</figcaption>{}</figure>", html(&table));
        }
        page += &format!("<h2>Tables</h2><pre>{}</pre><h2>Terms</h2><dl>", escape(&self.tables));
        for (term, meaning) in self.terms {
            page += &format!("<dt>{}</dt><dd>{}</dd>", escape(*term), escape(*meaning));
        }
        write("index.html", &(page + "</dl>"))
    }
}

fn csv(table: &[[String; 5]]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    table.iter().try_for_each(|row| writer.write_record(row))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn html(table: &[[String; 5]]) -> String {
    let mut html = String::from("<details><summary>Its table</summary><table>");
    for (number, row) in table.iter().enumerate() {
        let tag = if number == 0 { "th" } else { "td" };
        html += "<tr>";
        html.extend(row.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell))));
    }
    html + "</table></details>"
}
