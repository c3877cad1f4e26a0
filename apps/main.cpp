#include "api/shared_jobs.hpp"
#include "bench.hpp"
#include "console.hpp"
#include "doctor.hpp"
#include "io/location.hpp"
#include "launch.hpp"
#include "modest_start.hpp"
#include "tiles/generated.hpp"
#include "tiles/text.hpp"

#include <tileinv/tileinv.hpp>

#include <nlohmann/json.hpp>

#include <atomic>
#include <csignal>
#include <fstream>
#include <iostream>
#include <sstream>

namespace tileinv::cli {

namespace {

std::atomic<int> stop_signal = 0; // NOLINT(*-non-const-global-variables): a handler has nowhere else

void on_stop_signals(void (*handler)(int)) {
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    for (const int number : {SIGTERM, SIGINT, SIGUSR1}) {
        sigaction(number, &action, nullptr);
    }
}

void handle_signals() {
    on_stop_signals([](int number) { stop_signal = number; });
    // These become ordinary write errors.
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
}

/// A real number, a complex one such as (1,2) or 1+2j, or a vector in a file.
std::vector<Complex> parse_shift(const std::string& text, const Options& options) {
    Complex value;
    double imaginary = 0;
    std::string rest;
    std::istringstream stream(text);
    if (fs::exists(Location(text).file)) {
        return read_vector(text, options);
    }
    const bool is_number = static_cast<bool>(stream >> value);
    if (!stream.eof() && (stream.peek() == '+' || stream.peek() == '-') && stream >> imaginary >> rest &&
        (rest == "j" || rest == "i")) {
        return {{value.real(), imaginary}};
    }
    stream >> rest;
    if (rest == "j" || rest == "i") {
        return {{0, value.real()}};
    }
    if (!is_number || !rest.empty() || imaginary != 0) {
        fail<InputError>("--shift {} is neither a number, such as 1e-6 or 1+2j, nor a file", text);
    }
    return {value};
}

/// The library guards the matrices from each other. This guards them, and the options' files, from all else.
void require_free_targets(const Arguments& arguments) {
    const auto same = [](const std::string& a, const std::string& b) {
        return !a.empty() && !b.empty() && a != "-" &&
               fs::weakly_canonical(fs::absolute(Location(a).file)) ==
                   fs::weakly_canonical(fs::absolute(Location(b).file));
    };
    const std::string& trace = arguments.options.trace;
    if (!arguments.report.empty() && arguments.report != "-") {
        require_json_target(arguments.report);
    }
    for (const std::string& path : {arguments.report, trace}) {
        if (same(arguments.report, trace) ||
            std::ranges::any_of(arguments.matrices, [&](const auto& matrix) { return same(path, matrix); })) {
            fail<InputError>("{} is named twice: give each matrix, report and trace a file of its own",
                             same(arguments.report, trace) ? trace : path);
        }
    }
    const std::optional<Operation> operation = operation_named(arguments.command);
    const bool writes = operation && operation != Operation::verify && operation != Operation::logdet;
    for (const std::string& input : {arguments.shift, arguments.subset.value_or(""),
                                     arguments.only_rows.value_or(""), arguments.only_columns.value_or("")}) {
        if (writes && same(input, arguments.matrices.back()) && fs::exists(Location(input).file)) {
            fail<InputError>("{} is an input, and is never overwritten: name another file for the output",
                             input);
        }
    }
}

void read_option_values(Arguments& arguments) {
    Options& options = arguments.options;
    // How the matrices are stored says nothing of a vector.
    Options of_vector = options;
    of_vector.triangle.reset();
    if (!arguments.shift.empty()) {
        options.shift = parse_shift(arguments.shift, of_vector);
    }
    const auto read = [&](const std::optional<std::string>& text) {
        return text ? std::optional(read_index_set(*text, of_vector)) : std::nullopt;
    };
    options.subset = read(arguments.subset);
    options.only_rows = read(arguments.only_rows);
    options.only_columns = read(arguments.only_columns);
}

void write_report(const std::string& path, const std::string& json) {
    if (path.empty()) {
        return;
    }
    std::ofstream file;
    if (path != "-") {
        file.open(path);
    }
    (path == "-" ? std::cout : file) << json << std::endl;
    if (path == "-" ? !std::cout : (file.close(), !file)) {
        fail<ResourceError>("the report {} could not be written", path == "-" ? "on standard output" : path);
    }
}

/// Stands in a report's file until the job has passed, so that an older report cannot speak for this run.
void write_failure(const std::string& path, std::optional<int> status, const std::string& message) {
    if (std::error_code error; fs::is_regular_file(path, error)) {
        const nlohmann::ordered_json json{{"check_passed", false},
                                          {"status", status ? nlohmann::ordered_json(*status) : nullptr},
                                          {"message", message}};
        std::ofstream(path) << json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
    }
}

void show_plan(Arguments& arguments) {
    on_stop_signals(SIG_DFL); // a simulation asks nobody whether to go on, and has nothing to save
    Options& options = arguments.options;
    if (options.structure == Structure::automatic) {
        options.structure = structure_of(arguments.kind);
    }
    const PlanRequest request{operation_named(arguments.operation).value_or(Operation::invert),
                              arguments.columns, arguments.ranks, arguments.in_memory};
    const Forecast forecast = arguments.matrices.empty()
                                  ? plan(arguments.size, arguments.type, options, request)
                                  : plan_file(arguments.matrices[0], options, request);
    std::cout << (arguments.report == "-" ? "" : summary(forecast)) << std::flush;
    write_report(arguments.report, to_json(forecast));
}

/// In a form that Python's complex() and float() read back exactly.
void print_determinant(const Report& report) {
    const Complex sign = report.determinant_sign;
    std::cout << (is_complex(report.type) ? fmt::format("{}{:+}j", sign.real(), sign.imag())
                                          : fmt::format("{}", sign.real()))
              << fmt::format(" {}", report.log_abs_determinant) << std::endl;
    if (!std::cout) {
        fail<ResourceError>("the determinant could not be written on standard output");
    }
}

void run(Arguments& arguments, const Launch& launch, Console& console) {
    Options& options = arguments.options;
    options.progress = [&](const Progress& progress) {
        console.show(progress);
        return stop_signal == 0;
    };
    options.notice = [&](const std::string& text) { console.warn("note", text); };
    launch.ranks().together([&] { read_option_values(arguments); });
    const std::optional<Operation> operation = operation_named(arguments.command);
    const bool is_shared = operation && operation != Operation::verify;
    if (!launch.is_first() && !is_shared) {
        return;
    }

    if (arguments.command == "plan") {
        show_plan(arguments);
    } else if (arguments.command == "doctor") {
        doctor(options, launch);
    } else if (arguments.command == "generate") {
        options.output_type = options.output_type.value_or(arguments.type);
        generate_file(arguments.matrices[0], arguments.size, arguments.kind, arguments.seed, options);
        console.say(fmt::format("wrote a {0} x {0} {1} matrix to {2}", arguments.size,
                                name(*options.output_type), arguments.matrices[0]));
    } else {
        const Report report = operation ? run_on_files(*operation, arguments.matrices, options,
                                                       is_shared ? launch.ranks() : Job::alone())
                                        : bench(arguments);
        if (operation == Operation::logdet && launch.is_first() && arguments.report != "-") {
            print_determinant(report);
        }
        console.say(summary(arguments, report));
        for (const std::string& warning : report.warnings) {
            console.warn("warning", warning);
        }
        write_report(launch.is_first() ? arguments.report : "", to_json(report));
    }
}

int run_command(int argc, char** argv) {
    Launch launch;
    auto parsed = parse(argc, argv, false);
    const auto* unparsed = std::get_if<Unparsed>(&parsed);
    launch.join(unparsed != nullptr ? unparsed->message : std::get<Arguments>(parsed).job);
    if (unparsed != nullptr) {
        parse(argc, argv, launch.is_first());
        if (unparsed->status != 0 && launch.is_first() && is_report_or_trace(unparsed->report)) {
            write_failure(unparsed->report, unparsed->status, unparsed->message);
        }
        return unparsed->status;
    }
    auto& arguments = std::get<Arguments>(parsed);
    Console console(launch.is_first(), arguments.quiet);
    std::string own_report; // once it is known to be no one else's file
    int status = 0;
    std::string message;
    try {
        launch.ranks().together([&] {
            if (launch.is_first()) {
                require_free_targets(arguments);
                own_report = arguments.report == "-" ? "" : arguments.report;
                write_failure(own_report, std::nullopt, "the run has not ended, or was killed");
            }
        });
        run(arguments, launch, console);
        return 0;
    } catch (const Cancelled& cancelled) {
        console.warn("note", cancelled.what());
        message = cancelled.what();
        status = cancelled.saved() ? static_cast<int>(Status::stopped)
                                   : 128 + (stop_signal != 0 ? stop_signal.load() : SIGTERM);
    } catch (...) {
        message = current_error().what();
        status = console.fail(current_error());
        if (launch.is_cut_off()) {
            console.warn("note",
                         "the launcher started several processes, but MPI does not connect them, so each "
                         "runs on its own. To share one job, use srun --mpi=pmix or the mpirun of the MPI "
                         "that tileinv was built with, if it was");
        }
    }
    write_failure(own_report, status, message);
    return status;
}

} // namespace

} // namespace tileinv::cli

int main(int argc, char** argv) {
    using namespace tileinv::cli;
    end_modest_start();
    H5dont_atexit(); // its clean-up crashes on a file that a full disk kept from closing
    handle_signals();
    try {
        return run_command(argc, argv);
    } catch (...) {
        return Console(true, false).fail(tileinv::current_error());
    }
}
