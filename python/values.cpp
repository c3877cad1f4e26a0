#include "python/binding.hpp"

#include <tileinv/tileinv.hpp>

namespace tileinv::python {

namespace {

/// Each value takes the name that the command and the report give it.
template <class Enum>
void bind_enum(nb::module_& module, const char* type_name, Enum last) {
    nb::enum_<Enum> bound(module, type_name);
    for (int value = 0; value <= static_cast<int>(last); ++value) {
        bound.value(name(static_cast<Enum>(value)), static_cast<Enum>(value));
    }
}

void bind_enums(nb::module_& module) {
    bind_enum(module, "Scalar", Scalar::complex128);
    bind_enum(module, "Layout", Layout::row_major);
    bind_enum(module, "Structure", Structure::symmetric);
    bind_enum(module, "Triangle", Triangle::lower);
    bind_enum(module, "Gemm", Gemm::int8);
    bind_enum(module, "Operation", Operation::cholesky);
    nb::enum_<Precision>(module, "Precision")
        .value("double", Precision::double_precision)
        .value("single", Precision::single_precision);
    nb::enum_<Kind>(module, "Kind")
        .value("uniform", Kind::uniform)
        .value("positive-definite", Kind::positive_definite)
        .value("covariance", Kind::covariance)
        .value("economy", Kind::economy)
        .value("interpolation", Kind::interpolation)
        .value("scattering", Kind::scattering)
        .value("diffusion", Kind::diffusion);
}

} // namespace

void bind_values(nb::module_& module) {
    bind_enums(module);
    nb::class_<IndexSet>(module, "IndexSet")
        .def_static("of_indices", [](std::vector<Index> indices) { return IndexSet(std::move(indices)); })
        .def_static("of_mask", [](const std::vector<bool>& mask) { return IndexSet(mask); })
        .def_static("read", [](const nb::bytes& text) { return read_index_set(name_of(text)); });
    module.def("read_vector", [](const nb::bytes& file) { return read_vector(name_of(file)); });
    module.def("parse_bytes", parse_bytes);

    nb::class_<BoundOptions> options(module, "Options");
    for (const auto& [name, field] : {std::pair{"subset", &Options::subset},
                                      {"only_rows", &Options::only_rows},
                                      {"only_columns", &Options::only_columns}}) {
        options.def_prop_rw(
            name, [field = field](const BoundOptions& own) { return own.*field; },
            [field = field](BoundOptions& own, const IndexSet& set) { own.*field = set; });
    }
    options.def(nb::init<>())
        .def_rw("gpu_memory", &Options::gpu_memory)
        .def_rw("host_memory", &Options::host_memory)
        .def_rw("gpus", &Options::gpus)
        .def_rw("cpus", &Options::cpus)
        .def_rw("cpu_share", &Options::cpu_share)
        .def_rw("tile_width", &Options::tile_width)
        .def_rw("gemm", &Options::gemm)
        .def_rw("checkpoint", &Options::checkpoint)
        .def_rw("structure", &Options::structure)
        .def_rw("triangle", &Options::triangle)
        .def_rw("shift", &Options::shift)
        .def_rw("precision", &Options::precision)
        .def_rw("force", &Options::force)
        .def_rw("output_type", &Options::output_type)
        .def_rw("file_layout", &Options::file_layout)
        .def_rw("complex_axis", &Options::complex_axis)
        .def_rw("overwrite", &Options::overwrite)
        .def_rw("compress", &Options::compress)
        .def_rw("unwritten_zeros", &Options::unwritten_zeros)
        .def_rw("scale", &Options::scale)

        .def_rw("diagonal", &Options::diagonal)

        .def_rw("overwrite_a", &Options::overwrite_a)
        .def_rw("raw_type", &Options::raw_type)
        .def_rw("append", &Options::append)
        .def_prop_rw(
            "scratch", [](const BoundOptions& own) { return text_of(own.scratch); },
            [](BoundOptions& own, const nb::bytes& path) { own.scratch = name_of(path); })
        .def_prop_rw(
            "trace", [](const BoundOptions& own) { return text_of(own.trace); },
            [](BoundOptions& own, const nb::bytes& path) { own.trace = name_of(path); })
        .def_rw("progress", &BoundOptions::on_progress)
        .def_rw("notice", &BoundOptions::on_notice);

    nb::class_<Report>(module, "Report")
        .def("json", [](const Report& report) { return to_json(report); })
        .def_ro("log_abs_determinant", &Report::log_abs_determinant)
        .def_ro("determinant_sign", &Report::determinant_sign)
        .def_prop_ro("gpu_troubles",
                     [](const Report& report) {
                         std::vector<std::string> texts;
                         std::ranges::copy_if(
                             report.notices, std::back_inserter(texts),
                             [](const std::string& text) { return text.starts_with(without_gpu_notice); });
                         return texts;
                     })
        .def_prop_ro("warnings", [](const Report& report) {
            nb::list texts;
            std::ranges::for_each(report.warnings,
                                  [&](const std::string& text) { texts.append(text_of(text)); });
            return texts;
        });
}

} // namespace tileinv::python
