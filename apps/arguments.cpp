#include "arguments.hpp"

#include "api/shared_jobs.hpp"
#include "io/location.hpp"
#include "tiles/text.hpp"

#include <tileinv/errors.hpp>

#include <CLI/CLI.hpp>

#include <cmath>
#include <numeric>

namespace tileinv::cli {

namespace {

constexpr const char* examples =
    R"(A matrix is FILE or FILE:/DATASET. Without a dataset, an input is the file's only square
numeric matrix, and an output takes the input's dataset path. A SET counts from 0: a list
such as 7,0:100,250, or a file with a vector of indices or booleans.

Examples:
  tileinv generate a.h5 --size 5000
  tileinv invert a.h5 x.h5
  tileinv invert data.h5:/covariance precision.h5 --gpu-memory 16G --report run.json
  tileinv solve a.h5 b.h5 x.h5 --shift 1e-6
  tileinv invert a.h5 variances.h5 --diagonal
  tileinv factor a.h5 f.h5 && tileinv solve f.h5 b.h5 x.h5
  tileinv plan --size 200000 --host-memory 100G
  mpirun -n 4 --bind-to none tileinv invert a.h5 x.h5

Exit status: 0 done and checked, 1 internal error, 2 bad usage or input, 3 singular or
failed its check, 4 out of memory or disk or an I/O error, 75 stopped with its work saved.)";

const std::map<std::string, Scalar> types{{"float32", Scalar::float32},
                                          {"float64", Scalar::float64},
                                          {"complex64", Scalar::complex64},
                                          {"complex128", Scalar::complex128}};

template <class Target, class Value>
CLI::Option* add_choice(CLI::App& app, const char* name, Target& target,
                        const std::map<std::string, Value>& choices, const char* help) {
    std::vector<std::string> words;
    std::ranges::transform(choices, std::back_inserter(words),
                           [](const auto& choice) { return choice.first; });
    return app
        .add_option_function<std::string>(
            name, [&target, choices](const std::string& word) { target = choices.at(word); }, help)
        ->check(CLI::IsMember(words))
        ->type_name("");
}

template <class T>
CLI::Option* add_optional(CLI::App& app, const char* name, std::optional<T>& target, const char* help) {
    return app.add_option_function<T>(
        name, [&target](T value) { target = value; }, help);
}

void add_bytes(CLI::App& app, const char* name, std::optional<std::uint64_t>& target, const char* help) {
    const auto parse = [&target, name](const std::string& text) {
        try {
            target = parse_bytes(text);
        } catch (const InputError& error) {
            throw CLI::ValidationError(name, error.what());
        }
    };
    app.add_option_function<std::string>(name, parse, help)->type_name("SIZE");
}

void add_resources(CLI::App& app, Arguments& arguments) {
    Options& options = arguments.options;
    app.option_defaults()->group("Resources");
    add_bytes(app, "--gpu-memory", options.gpu_memory,
              "All that it allocates on each GPU, such as 16G [what is free]");
    add_bytes(app, "--host-memory", options.host_memory,
              "All that it allocates on each node [what is available]");
    add_optional(app, "--gpus", options.gpus,
                 "GPUs for each rank [one for each 8192 columns, unless the CPU ends sooner]");
    add_optional(app, "--cpus", options.cpus, "Cores for each rank [all that are allocated]");
    add_optional(app, "--cpu-share", options.cpu_share,
                 "The share of the columns for the CPU beside GPUs [planned]");
    add_optional(app, "--tile-width", options.tile_width, "Columns in a tile [planned]");
    add_choice<Gemm, Gemm>(app, "--gemm", options.gemm,
                           {{"auto", Gemm::automatic}, {"native", Gemm::native}, {"int8", Gemm::int8}},
                           "How GPUs multiply [auto]");
    app.add_option("--scratch", options.scratch, "Where tiles spill [beside the output]")->type_name("DIR");
    app.add_flag("--checkpoint", options.checkpoint,
                 "Keep finished tiles on disk even if the matrix fits in memory");
}

void add_mathematics(CLI::App& app, Arguments& arguments) {
    Options& options = arguments.options;
    app.option_defaults()->group("The matrix");
    add_choice<Structure, Structure>(
        app, "--structure", options.structure,
        {{"auto", Structure::automatic},
         {"general", Structure::general},
         {"positive-definite", Structure::positive_definite},
         {"symmetric", Structure::symmetric}},
        "auto tries Cholesky, then LDL, on a matrix that is symmetric to rounding [auto]");
    add_choice<std::optional<Triangle>, Triangle>(
        app, "--triangle", options.triangle, {{"upper", Triangle::upper}, {"lower", Triangle::lower}},
        "It is symmetric (Hermitian), and only this triangle is filled");
    add_optional(app, "--subset", arguments.subset, "Work on these rows and columns of A")->type_name("SET");
    app.add_option("--scale", options.scale, "Work on S A, ahead of the shift [1]")->type_name("S");
    app.add_option("--shift", arguments.shift, "Work on A + S I; S is a number, or a vector in a file")
        ->type_name("S");
    add_choice<Precision, Precision>(
        app, "--precision", options.precision,
        {{"double", Precision::double_precision}, {"single", Precision::single_precision}},
        "Of the arithmetic [double]");
    add_choice<std::optional<Layout>, Layout>(
        app, "--axis-order", options.file_layout,
        {{"row-major", Layout::row_major}, {"column-major", Layout::column_major}},
        "column-major for files from Fortran, Julia, R or Armadillo [as the file says]");
    add_choice(app, "--raw-type", options.raw_type, types, "An input is bare binary values of this type");
    app.add_flag("--complex-axis", options.complex_axis,
                 "A last axis of length 2 holds real and imaginary parts");
    app.add_flag("--unwritten-zeros", options.unwritten_zeros,
                 "Whole rows or columns that were never written are zeros");
}

void add_outputs(CLI::App& app, Arguments& arguments) {
    Options& options = arguments.options;
    app.option_defaults()->group("Output");
    add_choice(app, "--output-type", options.output_type, types, "[the arithmetic's]");
    app.add_flag("--compress", options.compress, "Write gzip tiles");
    app.add_flag("--force", options.force, "Write a result that failed its check, marked as such");
    app.add_flag("--overwrite", options.overwrite,
                 "Replace an output, unless it holds other data or is an input");
    app.add_flag("--append", options.append,
                 "Add the result to an HDF5 file, under a name that is free there");
    app.add_option("--report", arguments.report, "Write a JSON report; - is standard output")
        ->type_name("FILE");
    app.add_option("--trace", options.trace, "Write a timeline that Perfetto opens")->type_name("FILE");
    app.add_flag("-q,--quiet", arguments.quiet, "Print only warnings and errors");
}

void add_parts(CLI::App& app, Arguments& arguments) {
    app.option_defaults()->group("Parts of the inverse");
    app.add_flag("--diagonal", arguments.options.diagonal, "Only its diagonal, as a vector");
    add_optional(app, "--only-rows", arguments.only_rows, "Only these rows")->type_name("SET");
    add_optional(app, "--only-columns", arguments.only_columns, "Only these columns")->type_name("SET");
}

CLI::App& add_command(CLI::App& app, Arguments& arguments, const char* name, const char* help,
                      const std::vector<const char*>& matrices) {
    CLI::App& command = *app.add_subcommand(name, help);
    for (const char* matrix : matrices) {
        command
            .add_option_function<std::string>(
                matrix, [&](const std::string& given) { arguments.matrices.push_back(given); })
            ->required(command.get_name() != "plan")
            ->type_name("FILE[:/DATASET]");
    }
    command.callback([&arguments, name] { arguments.command = name; });
    return command;
}

CLI::Option* add_generated(CLI::App& command, Arguments& arguments) {
    add_choice<Kind, Kind>(command, "--kind", arguments.kind,
                           {{"uniform", Kind::uniform},
                            {"positive-definite", Kind::positive_definite},
                            {"covariance", Kind::covariance},
                            {"economy", Kind::economy},
                            {"interpolation", Kind::interpolation},
                            {"scattering", Kind::scattering},
                            {"diffusion", Kind::diffusion}},
                           "[uniform]");
    add_choice(command, "--type", arguments.type, types, "Of the matrix [float64]");
    command.add_option("--seed", arguments.seed, "[0]");
    return command.add_option("--size", arguments.size, "Its rows and columns")->type_name("N");
}

/// Spells out a whole number such as 1e5 or 2.5e4, and leaves all else to the option's own checks.
std::string spell_out(const std::string& text) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    const bool has_exponent =
        text.find_first_of("eE") != std::string::npos && text.find_first_of("xX") == std::string::npos;
    return has_exponent && *end == '\0' && value == std::floor(value) && std::abs(value) < 0x1p53
               ? fmt::format("{:.0f}", value)
               : text;
}

/// Levenshtein's.
std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j < row.size(); ++j) {
            const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, replaced}));
        }
    }
    return row.back();
}

void require_known_command(CLI::App& app, const std::string& word) {
    // `inv` stands for invert, however many letters it lacks.
    const auto distance = [&](const CLI::App* command) {
        const std::string& name = command->get_name();
        return name == word ? 0 : 1 + (name.starts_with(word) ? 0 : edit_distance(word, name));
    };
    const CLI::App* nearest = std::ranges::min(app.get_subcommands({}), {}, distance);
    if (!word.starts_with('-') && nearest->get_name() != word) {
        throw CLI::ValidationError(
            fmt::format("{} is not a command of tileinv. The nearest is {}", word, nearest->get_name()));
    }
}

std::string job_of(const CLI::App& command) {
    std::string job = command.get_name();
    for (const CLI::Option* option : command.get_options()) {
        const std::string name = option->get_name();
        if (option->get_group() == "Resources" || name == "--report" || name == "--trace" ||
            name == "--quiet") {
            continue;
        }
        // Ranks may name one file from different folders, and different files by one name.
        for (const std::string& value : option->results()) {
            std::error_code error; // the job itself will meet it, where all ranks hear of it
            const bool is_file = option->get_positional() || fs::exists(Location(value).file, error);
            job += fmt::format(
                "\n{} {}", name,
                is_file && !value.empty() ? fs::absolute(value, error).lexically_normal().string() : value);
        }
    }
    return job;
}

} // namespace

std::optional<Operation> operation_named(const std::string& word) {
    for (int value = 0; value <= static_cast<int>(Operation::cholesky); ++value) {
        if (word == name(static_cast<Operation>(value))) {
            return static_cast<Operation>(value);
        }
    }
    return std::nullopt;
}

std::variant<Arguments, Unparsed> parse(int argc, char** argv, bool may_print) {
    Arguments arguments;
    CLI::App app("Inverts dense matrices far larger than GPU memory, and checks every answer.", "tileinv");
    app.footer(examples);
    app.set_version_flag("--version", "tileinv " TILEINV_VERSION);
    app.require_subcommand(1);
    CLI::App& invert = add_command(app, arguments, "invert",
                                   "X = the inverse of A, or of each matrix in a stack", {"A", "X"});
    add_command(app, arguments, "solve", "Solve A X = B, also for each matrix in a stack", {"A", "B", "X"});
    add_command(app, arguments, "factor", "Keep A's factors in F, which can then stand for A", {"A", "F"});
    add_command(app, arguments, "logdet", "Print the determinant's sign, then log |det A|", {"A"});
    add_command(app, arguments, "cholesky", "The lower triangular L with L L^H = A", {"A", "L"});
    add_command(app, arguments, "multiply", "C = A B", {"A", "B", "C"});
    add_command(app, arguments, "verify", "Check an inverse, whoever computed it", {"A", "X"});
    add_generated(add_command(app, arguments, "generate", "Write a test matrix", {"A"}), arguments)
        ->required();
    CLI::App& plan =
        add_command(app, arguments, "plan", "Show the memory, scratch and time that a job would take", {"A"});
    add_generated(plan, arguments)->excludes("A");
    plan.add_option("--ranks", arguments.ranks, "Plan for this many nodes like this one [1]");
    plan.add_flag("--in-memory", arguments.in_memory,
                  "With --size: a call on arrays, which reads and writes no files")
        ->excludes("A");
    plan.add_option("--operation", arguments.operation, "[invert]")
        ->check(CLI::IsMember({"invert", "solve", "multiply", "factor", "logdet", "cholesky"}));
    CLI::App& bench =
        add_command(app, arguments, "bench", "Time the C++ API on a generated matrix in memory", {});
    add_generated(bench, arguments)->required();
    bench.add_option("--operation", arguments.operation, "[invert]")
        ->check(CLI::IsMember(
            {"invert", "solve", "multiply", "stack", "solve-stack", "factor", "logdet", "cholesky"}));
    bench.add_flag("--kept", arguments.kept, "Time solve or invert from kept factors");
    for (CLI::App* command : {&plan, &bench}) {
        command->add_option("--columns", arguments.columns, "Of B [100]")->check(CLI::Range(1, INT_MAX));
    }
    bench.add_option("--count", arguments.count, "Matrices in a stack [1000]")->check(CLI::Range(1, INT_MAX));
    bench
        .add_option("--repeat", arguments.repeat, "Keep a runtime, and report the median of this many calls")
        ->check(CLI::Range(1, INT_MAX));
    for (CLI::App* command : {&invert, &plan, &bench}) {
        add_parts(*command, arguments);
    }
    for (CLI::App* command : app.get_subcommands({})) {
        add_resources(*command, arguments);
        add_mathematics(*command, arguments);
        add_outputs(*command, arguments);
        for (const char* name : {"--size", "--columns", "--count", "--tile-width"}) {
            if (CLI::Option* option = command->get_option_no_throw(name)) {
                option->transform(spell_out);
            }
        }
    }
    add_resources(
        add_command(app, arguments, "doctor", "Show what a job would find here, and try each device", {}),
        arguments);
    try {
        if (argc > 1) {
            require_known_command(app, argv[1]);
        }
        app.parse(argc, argv);
        if (arguments.command == "plan" && arguments.matrices.empty() && plan.count("--size") == 0) {
            throw CLI::RequiredError("A or --size");
        }
        arguments.job = job_of(*app.get_subcommands()[0]);
        return arguments;
    } catch (const CLI::ParseError& error) {
        const int status = may_print ? app.exit(error) : error.get_exit_code();
        const std::vector<CLI::App*> commands = app.get_subcommands();
        const CLI::Option* report = commands.empty() ? nullptr : commands[0]->get_option_no_throw("--report");
        const CLI::results_t reports = report != nullptr ? report->results() : CLI::results_t{};
        return Unparsed{status == 0 ? 0 : static_cast<int>(Status::bad_input), error.what(),
                        reports.empty() ? "" : reports[0]};
    }
}

} // namespace tileinv::cli
