use std::env;

fn main() {
    let include = env::current_dir().expect("the crate's folder").join("include");
    let mut build = cc::Build::new();
    if build.get_compiler().is_like_msvc() {
        // The linker can then drop unused entry points. cc asks that of other compilers by itself.
        build.flag("/Gy");
    } else {
        // Most entry points reach their jump within 32 bytes, and so within one cache line.
        build.flag("-falign-functions=32");
    }
    build.include(&include);
    println!("cargo:include={}", include.display());

    let pairs = [
        ("cuload", true),
        ("cuload_nvrtc", cfg!(feature = "nvrtc")),
        ("cuload_nvjitlink", cfg!(feature = "nvjitlink")),
        ("cuload_nvml", cfg!(feature = "nvml")),
    ];
    for (pair, wanted) in pairs {
        if wanted {
            build.file(format!("src/{pair}.c"));
            println!("cargo:rerun-if-changed=src/{pair}.c");
            println!("cargo:rerun-if-changed=include/{pair}.h");
        }
    }
    build.compile("cuload");
}
