use std::env;

fn main() {
    let include = env::current_dir().expect("the crate's folder").join("include");
    let mut build = cc::Build::new();
    // cc asks other compilers for this by itself: it lets the linker drop unused entry points.
    if build.get_compiler().is_like_msvc() {
        build.flag("/Gy");
    }
    build.file("src/cuload.c").include(&include).compile("cuload");

    println!("cargo:include={}", include.display());
    println!("cargo:rerun-if-changed=src/cuload.c");
    println!("cargo:rerun-if-changed=include/cuload.h");
}
