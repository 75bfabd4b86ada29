//! Classifies a file's content by its name.

use crate::RepoPath;
use crate::language::Family;

const CODE: &str = "ada adb ads ahk applescript asm asp aspx astro awk bas bash bat bzl c cbl cc cfm \
    cgi cjs clj cljs cls cmake cmd cob coffee cpp cr cs cshtml csx cts cu cxx d dart ejs el elm erb erl \
    ex exs f f90 fish frm fs fsx gd gemspec glsl go gradle groovy h haml hbs hh hlsl hpp hrl hs hta htm \
    html hxx inc ino j2 java jinja jl js jsp jsx ksh kt kts lisp lua m mjs mk ml mli mm mts nim nix pas \
    php phtml pl pm pp ps1 psd1 psm1 pug py pyi pyw pyx r rake razor rb rkt rs s scala scm sh sol sv \
    svelte swift tcl tf ts tsx twig v vb vbs vhd vim vue wsf zig zsh";

/// The extensions of files that configure programs. Such a file may also be large data.
const CONFIGURATION: &str = "cfg conf csproj css dockerfile graphql hcl ini json json5 jsonc less \
    properties props proto rc reg sass scss service sql targets tfvars toml vbproj vcxproj xaml xml \
    yaml yml";

const CODE_NAMES: &str = "build cmakelists.txt containerfile dockerfile gemfile gnumakefile \
    jenkinsfile justfile makefile podfile procfile rakefile vagrantfile";

const BINARY: &str = "7z a aar ai apk avi avif bmp bz2 class dll dmg doc docx dylib ear eot eps exe \
    flac gif gz h5 heic icns ico iso jar jpeg jpg m4a mkv mo mov mp3 mp4 npy npz o odp ods odt ogg onnx \
    otf parquet pdf png ppt pptx psd pyc rar safetensors so sqlite tar tgz tif tiff ttc ttf war wasm wav \
    webm webp whl woff woff2 xls xlsx xz zip zst";

/// The file extensions of languages whose interpreters read a file as ASCII even after a UTF-16 byte order mark, and
/// skip what they cannot run.
const BYTE_ORIENTED: &str = "bash bat cmd erb inc ksh php phtml sh zsh";

/// Whether a file that git calls binary may be decoded as text, going by its name. Binary formats may not. Nor may
/// scripts such as shell and PHP, since decoding them as UTF-16 would hide what really runs.
pub(super) fn may_decode(path: &RepoPath) -> bool {
    let extension = path.file_name().rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    Format::of(path) != Format::Binary && !is_listed(BYTE_ORIENTED, &extension)
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether lines could have moved from the file `origin` to the file `path`, judging by the file names. Code does not
/// move to another family of languages or to configuration, and no line moves to a binary format.
pub fn may_hold_lines_of(path: &RepoPath, origin: &RepoPath) -> bool {
    match (Format::of(origin), Format::of(path)) {
        (_, Format::Binary) | (Format::Code, Format::Configuration) => false,
        (Format::Code, Format::Code) => {
            let families = Family::of(origin.as_str()).zip(Family::of(path.as_str()));
            families.is_none_or(|(from, to)| from == to)
        }
        _ => true,
    }
}

/// The format of a file, such as code or configuration, as its name and extension show it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Code,
    Configuration,
    Notebook,
    Binary,
    /// Any other file: prose, data, or a file whose name shows no known format.
    Other,
}

impl Format {
    pub fn of(path: &RepoPath) -> Self {
        let name = path.file_name().to_ascii_lowercase();
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        // `Dockerfile.prod` is code, and `Makefile.png` is not.
        let is_variant = |extension| {
            name.split_once('.')
                .is_some_and(|(stem, _)| stem.ends_with("file") && is_listed(CODE_NAMES, stem))
                && !is_listed(BINARY, extension)
        };
        if extension == "ipynb" {
            Self::Notebook
        } else if is_listed(CODE, extension)
            || is_listed(CODE_NAMES, &name)
            || is_variant(extension)
        {
            Self::Code
        } else if is_listed(CONFIGURATION, extension) {
            Self::Configuration
        } else if is_listed(BINARY, extension) {
            Self::Binary
        } else {
            Self::Other
        }
    }

    /// Whether a file of this format holds statements that run.
    pub fn is_code(self) -> bool {
        matches!(self, Self::Code | Self::Notebook)
    }

    /// Whether a file of this format is code or configuration, which has to be reviewed before our check can pass.
    pub fn is_source(self) -> bool {
        self.is_code() || self == Self::Configuration
    }
}
