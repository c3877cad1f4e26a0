#include "io/location.hpp"
#include "python/binding.hpp"
#include "tiles/adapters.hpp"
#include "tiles/generated.hpp"

#include <tileinv/tileinv.hpp>

namespace tileinv::python {

namespace {

void translate(const std::exception_ptr& exception, void* /*payload*/) {
    try {
        std::rethrow_exception(exception);
    } catch (const Error& error) {
        const nb::object kind = nb::module_::import_("tileinv._errors")
                                    .attr("BY_STATUS")[nb::int_(static_cast<int>(error.status()))];
        PyErr_SetObject(kind.ptr(), text_of(error.what()).ptr());
    }
}

/// One that `waits` is written only if the result passes. A file takes its name only then anyway.
Destination destination_of(const BoundMatrix& result, bool waits) {
    return {result.matrix.get(), result.output, waits && result.output == nullptr};
}

/// `a` is a Matrix or kept factors. Shapes have been checked.
template <class First>
Report answer(Operation operation, Job& job, First& a, const BoundMatrix* b, const BoundMatrix* result,
              bool waits) {
    switch (operation) {
    case Operation::invert: return invert(job, a, destination_of(*result, waits));
    case Operation::solve: return solve(job, a, *b->matrix, destination_of(*result, waits));
    case Operation::cholesky: return cholesky(job, a, destination_of(*result, waits));
    default: return logdet(job, a);
    }
}

Report run(Operation operation, const BoundMatrix& a, const BoundMatrix* b, const BoundMatrix* result,
           bool waits, const BoundOptions& bound) {
    return released(bound, [&](const Options& given) {
        if (operation == Operation::verify) {
            return verify(given, *a.matrix, *InLayout(*b->matrix, a.matrix->layout));
        }
        const std::optional<Options> definite =
            operation == Operation::cholesky ? std::optional(for_cholesky(given)) : std::nullopt;
        Job job(definite ? *definite : given);
        if (a.axes == 3) {
            const Destination destination = destination_of(*result, false);
            return b != nullptr ? solve_stack(job, *a.matrix, *b->matrix, destination)
                                : invert_stack(job, *a.matrix, destination);
        }
        return operation == Operation::multiply
                   ? multiply(job, *a.matrix, *b->matrix, destination_of(*result, waits))
                   : answer(operation, job, *a.matrix, b, result, waits);
    });
}

Report run_kept(Operation operation, const KeptFactors& a, const BoundMatrix* b, const BoundMatrix* result,
                bool waits, const BoundOptions& bound) {
    return released(bound, [&](const Options& options) {
        Job job(options);
        return answer(operation, job, a, b, result, waits);
    });
}

template <class Work>
auto as_job(const BoundOptions& bound, const Work& work) {
    return released(bound, [&](const Options& options) {
        Job job(options);
        return work(job);
    });
}

void bind_factors(nb::module_& module) {
    nb::class_<KeptFactors>(module, "Factors")
        .def_static("of",
                    [](const BoundMatrix& a, const BoundOptions& bound) {
                        return as_job(bound, [&](Job& job) { return factor(job, *a.matrix); });
                    })
        .def_static("is_file", [](const nb::bytes& name) { return is_factors_file(name_of(name)); })
        .def_static("open", [](const nb::bytes& name) { return KeptFactors::open(name_of(name)); })
        .def("load", [](KeptFactors& kept,
                        const BoundOptions& bound) { as_job(bound, [&](Job& job) { kept.load(job); }); })
        .def("save",
             [](const KeptFactors& kept, const nb::bytes& name, const BoundOptions& bound) {
                 as_job(bound, [&, path = name_of(name)](Job& job) { kept.save(job, path); });
             })
        .def_ro("report", &KeptFactors::report)
        .def_prop_ro("order", [](const KeptFactors& kept) { return kept.matrix.rows; })
        .def_prop_ro("type", [](const KeptFactors& kept) {
            return name(scalar_with(is_complex(kept.values->type), is_single(kept.matrix.type)));
        });
}

void bind_files(nb::module_& module) {
    module.def("is_same_file", [](const nb::bytes& a, const nb::bytes& b) {
        std::error_code absent;
        return fs::equivalent(Location(name_of(a)).file, Location(name_of(b)).file, absent);
    });
    module.def("run_on_files",
               [](Operation operation, const std::vector<nb::bytes>& names, const BoundOptions& bound) {
                   std::vector<std::string> paths(names.size());
                   std::ranges::transform(names, paths.begin(), name_of);
                   return released(bound, [&](const Options& options) {
                       return run_on_files(operation, paths, options);
                   });
               });
    module.def("generate",
               [](const BoundMatrix& target, Kind kind, std::uint64_t seed, const BoundOptions& bound) {
                   as_job(bound, [&](Job& job) {
                       GeneratedMatrix(*target.matrix, kind, seed)
                           .read(0, 0, target.matrix->array_in(target.matrix->type), job.threads);
                   });
               });
    module.def("generate_file",
               [](const nb::bytes& name, Index n, Kind kind, std::uint64_t seed, const BoundOptions& bound) {
                   released(bound, [&, path = name_of(name)](const Options& options) {
                       generate_file(path, n, kind, seed, options);
                   });
               });
    module.def(
        "plan",
        [](const std::optional<nb::bytes>& file, Index n, Scalar type, Operation operation, Index columns,
           int ranks, bool in_memory, const BoundOptions& bound) {
            const PlanRequest request{operation, columns, ranks, in_memory};
            return released(bound, [&, path = file ? name_of(*file) : ""](const Options& options) {
                return to_json(file ? plan_file(path, options, request) : plan(n, type, options, request));
            });
        },
        nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

} // namespace

} // namespace tileinv::python

NB_MODULE(_core, module) {           // NOLINT(performance-unnecessary-value-param): the macro's own
    using namespace tileinv;         // NOLINT(*-using-namespace): the macro is outside them
    using namespace tileinv::python; // NOLINT(*-using-namespace)
    nb::set_leak_warnings(false);    // they would print at exit for any object that a daemon thread holds
    nb::register_exception_translator(translate);
    module.attr("version") = TILEINV_VERSION;
    bind_values(module);
    bind_matrices(module);
    bind_factors(module);
    bind_files(module);

    const nb::arg given;
    module.def("run", run, given, given, nb::arg().none(), nb::arg().none(), given, given);
    module.def("run", run_kept, given, given, nb::arg().none(), nb::arg().none(), given, given);
    module.def("order", [](Index rows, const BoundOptions& options) { return order_of(options, rows); });
    module.def("inverse_size", [](Index n, const BoundOptions& options) { return inverse_size(options, n); });

    // Its workers start with the first job that needs them, and stay for as long as it lives.
    struct HeldEngine {
        std::shared_ptr<Engine> engine = Engine::shared();
    };
    nb::class_<HeldEngine>(module, "Engine").def(nb::init<>());
}
