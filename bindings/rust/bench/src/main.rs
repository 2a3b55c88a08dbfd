//! Times cuload-sys beside a peer, and beside a pointer straight into the library.

mod driver;
mod nvml;
mod nvrtc;
mod timing;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    unsafe {
        match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
            ["driver"] => driver::table(),
            ["nvrtc"] => nvrtc::table(),
            ["nvml"] => nvml::table(),
            ["first", who, state] => println!("{}", driver::first_call(who, state == "mapped")),
            _ => panic!("the argument is driver, nvrtc or nvml"),
        }
    }
}
