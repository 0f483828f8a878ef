//! The few shapes that charts are drawn with, in pixels from the top left.

/// A chart paints its own background, so it is legible even where the page's theme is not the system's.
const STYLE: &str = "text{font:12px Helvetica,Arial,sans-serif;fill:#1f2328;dominant-baseline:central}\
    .title{font-size:15px;font-weight:bold}.end{text-anchor:end}.middle{text-anchor:middle}\
    .paper{fill:#fff}.grid{fill:#d8dee4}.mark{fill:#1f2328}.missed{fill:#cf222e;font-weight:bold}\
    .first{fill:#2f81f7}.second{fill:#e8912d}.rival{fill:#8c959f}polyline{fill:none;stroke:#2f81f7;stroke-width:2}\
    @media(prefers-color-scheme:dark){text,.mark{fill:#e6edf3}.paper{fill:#0d1117}.grid{fill:#30363d}.missed{fill:#ff7b72}}";
pub const WIDTH: f64 = 900.0;
pub const MARGIN: f64 = 16.0;
/// A little more than the mean, so that labels fit.
const CHARACTER_WIDTH: f64 = 5.9;

pub struct Svg {
    pub title: String,
    /// Where the next thing is drawn. The picture ends below it.
    pub y: f64,
    shapes: String,
}

impl Svg {
    pub fn new(title: &str) -> Self {
        let mut svg = Self { title: title.to_owned(), y: 52.0, shapes: String::new() };
        svg.text("title", MARGIN, 24.0, title);
        svg
    }

    /// `y` is the middle of the text, whose Markdown code marks are left out.
    pub fn text(&mut self, class: &str, x: f64, y: f64, text: &str) {
        let text = text.replace('`', "").replace('&', "&amp;").replace('<', "&lt;");
        self.shapes += &format!("<text class=\"{class}\" x=\"{x:.0}\" y=\"{y:.0}\">{text}</text>\n");
    }

    pub fn rect(&mut self, class: &str, x: f64, y: f64, width: f64, height: f64) {
        self.shapes += &format!(
            "<rect class=\"{class}\" x=\"{x:.0}\" y=\"{y:.0}\" width=\"{width:.0}\" height=\"{height:.0}\"/>\n"
        );
    }

    pub fn line(&mut self, points: impl Iterator<Item = (f64, f64)>) {
        let points = Vec::from_iter(points.map(|(x, y)| format!("{x:.1},{y:.1}")));
        self.shapes += &format!("<polyline points=\"{}\"/>\n", points.join(" "));
    }

    pub fn finish(self) -> String {
        let (height, shapes) = (self.y + MARGIN, self.shapes);
        let size = format!("width=\"{WIDTH}\" height=\"{height}\"");
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} viewBox=\"0 0 {WIDTH} {height}\">\n<style>{STYLE}</style>\n\
             <rect class=\"paper\" {size} rx=\"6\"/>\n{shapes}</svg>\n"
        )
    }
}

pub fn text_width(text: &str) -> f64 {
    text.chars().count() as f64 * CHARACTER_WIDTH
}
