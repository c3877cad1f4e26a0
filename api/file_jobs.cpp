// Each operation's files are opened here.
#include "api/shared_jobs.hpp"
#include "io/location.hpp"
#include "tiles/adapters.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

using Lines = ResultAxis::Lines;

/// Inputs that must be staged take the job's cores and its scratch folder, and their notices reach its
/// report.
Options for_reading(Job& job, const std::string& result) {
    Options options = job.options;
    options.cpus = job.threads;
    options.notice = [&job](const std::string& text) { job.notify(text); };
    if (std::error_code error;
        options.scratch.empty() && fs::is_directory(folder_of(Location(result).file), error)) {
        options.scratch = folder_of(Location(result).file);
    }
    return options;
}

/// A job's first operand: a matrix, or kept factors that stand for one.
class First {
public:
    std::unique_ptr<InputFile> file;
    std::optional<KeptFactors> kept;
    const Options reading; ///< for all the job's inputs

    /// `result` names the job's output, if it has one.
    First(const std::string& name, Wanted wanted, bool may_be_kept, Job& job, const std::string& result = {})
        : reading(for_reading(job, result)), job_(job) {
        if (is_factors_file(name)) {
            if (!may_be_kept) {
                fail<InputError>("{} holds kept factors, which only solve, invert, logdet and cholesky take: "
                                 "name the matrix",
                                 name);
            }
            kept = KeptFactors::open(name);
            files_ = {Location(name).file};
            return;
        }
        file = open_input(name, wanted, reading);
        files_ = file->files();
        if (!job.options.shift.empty()) { // otherwise such a matrix is refused as singular
            file->require_written(job.options);
        }
        if (is_stack() && job.ranks.count > 1) {
            fail<InputError>("{} is a stack, which one process takes: run it without a launcher",
                             file->label);
        }
    }

    bool is_stack() const { return file && file->axes() == 3; }
    const MatrixInfo& info() const { return kept ? kept->matrix : *file; }
    /// Of a square one, as the options make it.
    Index order() const { return kept ? info().rows : order_of(job_.options, info().rows); }

    /// The lines that stand for these of the job's matrix, or for all.
    ResultAxis axis(Lines lines, const std::optional<IndexSet>& some = {}) const {
        const std::optional<IndexSet>& subset = job_.options.subset;
        ResultAxis made{file.get(), lines,
                        some     ? some->indices
                        : subset ? subset->indices
                                 : std::vector<Index>{}};
        if (some && subset && file) {
            std::ranges::for_each(made.chosen, [&](Index& index) { index = subset->indices[index]; });
        }
        return made;
    }

    /// Completes the form of a result that is like `b`, or else like this operand, and opens its file.
    std::unique_ptr<OutputFile> open_result(const std::string& name, ResultForm form,
                                            const InputFile* b = nullptr) const {
        const bool complex = b != nullptr && is_complex(b->type);
        Options options = job_.options;
        if (kept && b == nullptr) {
            options.file_layout = options.file_layout.value_or(kept->result_layout);
        }
        form.type = options.output_type.value_or(kept ? kept->arithmetic(complex)
                                                      : job_.arithmetic(complex || is_complex(info().type)));
        form.model = b != nullptr ? b : file.get();
        form.inputs = files_;
        if (b != nullptr) {
            std::ranges::copy(b->files(), std::back_inserter(form.inputs));
        }
        return open_output(name, form, options);
    }

private:
    const Job& job_;
    std::vector<fs::path> files_;
};

/// The files of one job, which all ranks open together.
struct Files {
    std::optional<First> a;
    std::unique_ptr<InputFile> b;
    std::unique_ptr<OutputFile> result;

    Destination destination() const { return {result.get(), result.get()}; }
};

void open_b(Files& files, const std::string& name, Wanted wanted, std::optional<Index> rows) {
    const Options& options = files.a->reading;
    if (is_factors_file(name)) {
        fail<InputError>("{} holds kept factors, which can stand only for A", name);
    }
    files.b = open_input(name, wanted, options, rows);
    if (files.a->file) {
        require_unambiguous(name, *files.a->file, *files.b, options);
    }
    files.b->require_written(options);
}

void require_conforming(const MatrixInfo& a, Size size, const Matrix& b, const Options& options) {
    if (size[1] != size_in(b)[0]) {
        fail<InputError>("{}{} is {} (read as {}) and {} is {} (read as {}): the first needs a column for "
                         "each row of the second. "
                         "A vector counts as a column, and --axis-order says how the files were written",
                         options.subset ? "the subset of " : "", a.label, fmt::join(size, " x "),
                         name(a.layout), b.label, fmt::join(size_in(b), " x "), name(b.layout));
    }
}

Report invert_files(Job& job, const std::string& a_name, const std::string& x_name) {
    const Options& options = job.options;
    Files files;
    job.ranks.together([&] {
        const First& a = files.a.emplace(a_name, Wanted::square_or_stack, true, job, x_name);
        const auto [rows, columns] = inverse_size(options, a.order());
        files.result = a.open_result(
            x_name,
            {.rows = rows,
             .columns = columns,
             .axes = a.is_stack()       ? 3
                     : options.diagonal ? 1
                                        : 2,
             .members = a.is_stack() ? a.file->members() : 1,
             .row_axis = a.axis(Lines::columns, options.only_rows),
             .column_axis = options.diagonal ? ResultAxis{} : a.axis(Lines::rows, options.only_columns)});
    });
    const First& a = *files.a;
    return a.kept         ? invert(job, *a.kept, files.destination())
           : a.is_stack() ? invert_stack(job, *a.file, files.destination())
                          : invert(job, *a.file, files.destination());
}

/// B is (members, n, columns) or (members, n), with its axes in A's order.
Report solve_stack_files(Job& job, Files& files, const std::string& b_name, const std::string& x_name) {
    const First& a = *files.a;
    const Index count = a.file->members();
    open_b(files, b_name, Wanted::stack_of_any, std::nullopt);
    InputFile& b = *files.b;
    const bool of_vectors = b.axes() == 2;
    const Size member =
        of_vectors ? Size{b.rows, 1}
                   : size_in({.rows = b.rows, .columns = b.columns / b.members(), .layout = b.layout});
    if ((of_vectors ? b.columns : b.members()) != count || member[0] != a.order()) {
        fail<InputError>("{} is a stack of {} matrices of {} rows, so {} needs as many members of as many "
                         "rows. It has {} of {}",
                         a.file->label, count, a.order(), b.label, of_vectors ? b.columns : b.members(),
                         member[0]);
    }
    const Size size = of_vectors ? size_in(b) : member;
    files.result = a.open_result(
        x_name, {.rows = size[0], .columns = size[1], .axes = b.axes(), .members = b.members()}, &b);
    if (!of_vectors) {
        return solve_stack(job, *a.file, b, files.destination());
    }
    // Each stored column is then a member's vector, whatever the layout calls it.
    const InLayout result(*files.result, b.layout);
    RelabelledMatrix right(b, Layout::column_major);
    RelabelledMatrix solutions(*result, Layout::column_major);
    return solve_stack(job, *a.file, right, files.destination().through(solutions));
}

ResultForm form_of_product(const First& a, Index rows, Lines lines, const InputFile& b) {
    return {.rows = rows,
            .columns = size_in(b)[1],
            .axes = b.axes(),
            .row_axis = a.axis(lines),
            .column_axis = {&b, Lines::columns}};
}

Report solve_files(Job& job, const std::string& a_name, const std::string& b_name,
                   const std::string& x_name) {
    Files files;
    job.ranks.together([&] { files.a.emplace(a_name, Wanted::square_or_stack, true, job, x_name); });
    const First& a = *files.a;
    if (a.is_stack()) {
        return solve_stack_files(job, files, b_name, x_name);
    }
    job.ranks.together([&] {
        open_b(files, b_name, Wanted::matrix_or_vector, a.order());
        require_conforming(a.info(), {a.order(), a.order()}, *files.b, job.options);
        files.result =
            a.open_result(x_name, form_of_product(a, a.order(), Lines::columns, *files.b), files.b.get());
    });
    return a.kept ? solve(job, *a.kept, *files.b, files.destination())
                  : solve(job, *a.file, *files.b, files.destination());
}

Report multiply_files(Job& job, const std::string& a_name, const std::string& b_name,
                      const std::string& c_name) {
    Files files;
    job.ranks.together([&] {
        const First& a = files.a.emplace(
            a_name, adjusts(job.options) ? Wanted::square : Wanted::matrix_or_vector, false, job, c_name);
        const Size size = job.options.subset ? Size{a.order(), a.order()} : size_in(*a.file);
        open_b(files, b_name, Wanted::matrix_or_vector, size[1]);
        require_conforming(*a.file, size, *files.b, job.options);
        a.file->require_written(job.options);
        files.result =
            a.open_result(c_name, form_of_product(a, size[0], Lines::rows, *files.b), files.b.get());
    });
    return multiply(job, *files.a->file, *files.b, files.destination());
}

Report cholesky_files(Job& job, const std::string& a_name, const std::string& l_name) {
    Files files;
    job.ranks.together([&] {
        const First& a = files.a.emplace(a_name, Wanted::square, true, job, l_name);
        if (a.kept && job.ranks.count > 1) {
            fail<InputError>("one process copies L out of kept factors: run it without a launcher");
        }
        files.result = a.open_result(l_name, {.rows = a.order(),
                                              .columns = a.order(),
                                              .row_axis = a.axis(Lines::rows),
                                              .column_axis = a.axis(Lines::columns)});
    });
    const First& a = *files.a;
    return a.kept ? cholesky(job, *a.kept, files.destination()) : cholesky(job, *a.file, files.destination());
}

Report verify_files(Job& job, const std::string& a_name, const std::string& x_name) {
    const First a(a_name, Wanted::square, false, job);
    const std::unique_ptr<InputFile> x = open_input(x_name, Wanted::square, a.reading);
    return verify(job.options, *a.file, *InLayout(*x, a.file->layout));
}

Report run_job(Job& job, Operation operation, const std::vector<std::string>& names) {
    switch (operation) {
    case Operation::invert: return invert_files(job, names[0], names[1]);
    case Operation::solve: return solve_files(job, names[0], names[1], names[2]);
    case Operation::multiply: return multiply_files(job, names[0], names[1], names[2]);
    case Operation::cholesky: return cholesky_files(job, names[0], names[1]);
    case Operation::verify: return verify_files(job, names[0], names[1]);
    default: break;
    }
    std::optional<First> a;
    job.ranks.together([&] {
        a.emplace(names[0], Wanted::square, operation == Operation::logdet, job,
                  names.size() > 1 ? names[1] : "");
    });
    if (operation == Operation::factor) {
        return factor(job, *a->file, names[1]);
    }
    return a->kept ? logdet(job, *a->kept) : logdet(job, *a->file);
}

} // namespace

Options for_cholesky(Options options) {
    if (const Structure given = std::exchange(options.structure, Structure::positive_definite);
        given == Structure::general || given == Structure::symmetric) {
        fail<InputError>("cholesky is for a positive-definite matrix: leave out --structure {}", name(given));
    }
    return options;
}

Report run_on_files(Operation operation, const std::vector<std::string>& names, Options options,
                    Ranks& ranks) {
    Report report;
    try {
        ranks.together([&] {
            options = operation == Operation::cholesky ? for_cholesky(options) : options;
            Job job(options, ranks);
            report = run_job(job, operation, names);
        });
    } catch (const Cancelled& cancelled) {
        // A stop ahead of the sweeps, as while an input is decoded, loses nothing of a checkpoint.
        throw Cancelled(cancelled.saved() || (options.checkpoint && operation != Operation::verify));
    }
    return report;
}

} // namespace tileinv
