fn main() -> std::process::ExitCode {
    kohort::cli::main_on(kohort_tests::faulty_disk::wrap)
}
