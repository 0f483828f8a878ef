fn main() -> std::process::ExitCode {
    kohort::cli::main()
}
