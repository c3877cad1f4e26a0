#include "io/binary/encoding.hpp"
#include "io/matlab/elements.hpp"
#include "io/sparse.hpp"
#include "tiles/buffer.hpp"
#include "tiles/text.hpp"

#include <matio.h>

namespace tileinv {

namespace {

using TopVariable = std::unique_ptr<matvar_t, decltype(&Mat_VarFree)>;

/// A file's variables, with the fields of its structs.
class MatlabFile {
public:
    MatlabFile(SharedFile file, const std::string& shown)
        : file_(std::move(file)), handle_(Mat_Open(file_->open_name().c_str(), MAT_ACC_RDONLY), Mat_Close) {
        if (!handle_) {
            fail<InputError>("{} is a truncated or damaged MATLAB file: its header cannot be read", shown);
        }
        while (matvar_t* top = Mat_VarReadNextInfo(handle_.get())) {
            tops_.emplace_back(top, Mat_VarFree);
            visit(top, "");
        }
    }

    struct Place {
        matvar_t* variable;
        Index top; ///< the position of the variable that it is, or is in
    };
    std::vector<Variable> variables;
    std::vector<Place> places;
    std::mutex mutex; ///< for reading, which moves the file's position

    mat_t* handle() const { return handle_.get(); }
    Index top_count() const { return std::ssize(tops_); }

private:
    void visit(matvar_t* stored, const std::string& parent) {
        if (stored == nullptr || stored->name == nullptr || *stored->name == '\0') {
            return; // MATLAB's own
        }
        // Version 4 keeps a sparse matrix's size among its entries.
        if (stored->class_type == MAT_C_SPARSE && Mat_GetVersion(handle()) == MAT_FT_MAT4) {
            Mat_VarReadDataAll(handle(), stored);
        }
        Variable variable{.path = parent + "/" + stored->name};
        for (int axis = stored->dims != nullptr ? stored->rank : 0; axis-- > 0;) {
            variable.shape.push_back(static_cast<Index>(stored->dims[axis]));
        }
        if (stored->class_type == MAT_C_STRUCT && variable.shape == std::vector<Index>{1, 1}) {
            for (unsigned field = 0; stored->data != nullptr && field < Mat_VarGetNumberOfFields(stored);
                 ++field) {
                visit(Mat_VarGetStructFieldByIndex(stored, field, 0), variable.path);
            }
            return;
        }
        if (stored->class_type == MAT_C_CHAR) {
            variable.obstacle = "text";
        } else if (stored->class_type < MAT_C_SPARSE || stored->class_type > MAT_C_UINT64) {
            variable.obstacle = "a cell array, an array of structs or an object: save a plain numeric array";
        }
        variables.push_back(variable);
        places.push_back({stored, top_count() - 1});
    }

    SharedFile file_;
    std::unique_ptr<mat_t, decltype(&Mat_Close)> handle_;
    std::vector<TopVariable> tops_;
};

Encoding encoding_of(matio_types type) {
    using Kind = Encoding::Kind;
    const bool is_unsigned =
        type == MAT_T_UINT8 || type == MAT_T_UINT16 || type == MAT_T_UINT32 || type == MAT_T_UINT64;
    return {type == MAT_T_DOUBLE || type == MAT_T_SINGLE ? Kind::real
            : is_unsigned                                ? Kind::unsigned_integer
                                                         : Kind::signed_integer,
            static_cast<Index>(Mat_SizeOf(type))};
}

Encoding encoding_of(matio_classes kind) {
    constexpr std::array types{MAT_T_DOUBLE, MAT_T_SINGLE, MAT_T_INT8,   MAT_T_UINT8, MAT_T_INT16,
                               MAT_T_UINT16, MAT_T_INT32,  MAT_T_UINT32, MAT_T_INT64, MAT_T_UINT64};
    return encoding_of(types.at(kind - MAT_C_DOUBLE));
}

/// MATLAB keeps the real parts apart from the imaginary ones. `parts.Im` is null for real values.
void decode(mat_complex_split_t parts, Encoding encoding, Index first, Block into) {
    const Buffer buffer(into.rows, 1, encoding.scalar());
    const Buffer both(into.rows, parts_of(into.type), scalar_with(false, is_single(into.type)));
    for (Index part = 0; part < parts_of(into.type); ++part) {
        encoding.decode(static_cast<const std::byte*>(part == 0 ? parts.Re : parts.Im) +
                            first * encoding.bytes,
                        buffer.block());
        copy(buffer.block(), both.block().columns_in({part, part + 1}));
    }
    transpose(both.block(), Block::packed(into.data, parts_of(into.type), into.rows, both.block().type),
              false);
}

[[noreturn]] void refuse_damaged(const std::string& label) {
    fail<InputError>("{} is truncated or damaged: it does not hold the values that its size declares", label);
}

std::unique_ptr<Matrix> dense(const std::shared_ptr<MatlabFile>& file, matvar_t* variable,
                              const MatrixInfo& info) {
    return std::make_unique<SequenceMatrix>(
        info, [file, variable, label = info.label](Index first, Block into) {
            const Encoding encoding = encoding_of(variable->class_type);
            // matio does not report a short read. What it leaves unread stays NaN.
            std::vector<std::byte> stored(into.rows * parts_of(into.type) * encoding.bytes, std::byte{0xff});
            mat_complex_split_t parts{stored.data(), stored.data() + into.rows * encoding.bytes};
            std::unique_lock lock(file->mutex);
            if (Mat_VarReadDataLinear(file->handle(), variable, is_complex(into.type) ? &parts : parts.Re,
                                      static_cast<int>(first), 1, static_cast<int>(into.rows)) != 0) {
                refuse_damaged(label);
            }
            lock.unlock();
            decode(parts, encoding, 0, into);
        });
}

std::unique_ptr<Matrix> sparse(const MatlabFile& file, matvar_t* variable, const MatrixInfo& info,
                               const Options& options) {
    if ((variable->data == nullptr && Mat_VarReadDataAll(file.handle(), variable) != 0) ||
        variable->data == nullptr) {
        refuse_damaged(info.label);
    }
    const auto& stored = *static_cast<const mat_sparse_t*>(variable->data);
    const Encoding encoding = encoding_of(variable->data_type);
    if (stored.njc != info.columns + 1 || !std::is_sorted(stored.jc, stored.jc + stored.njc) ||
        stored.jc[info.columns] > std::min(stored.nir, stored.ndata) || !encoding.is_known()) {
        refuse_damaged(info.label);
    }
    auto matrix = std::make_unique<SparseMatrix>(info, options);
    for (Index column = 0; column < info.columns; ++column) {
        const Span entries{stored.jc[column], stored.jc[column + 1]};
        if (entries.empty()) {
            continue;
        }
        const Buffer values(entries.size(), 1, info.type);
        decode(is_complex(info.type) ? *static_cast<mat_complex_split_t*>(stored.data)
                                     : mat_complex_split_t{stored.data, nullptr},
               encoding, entries.begin, values.block());
        for (Index index = entries.begin; index < entries.end; ++index) {
            if (stored.ir[index] >= info.rows) {
                refuse_damaged(info.label);
            }
            matrix->add(stored.ir[index], column, entry(values.block(), index - entries.begin, 0));
        }
    }
    matrix->flush();
    return matrix;
}

} // namespace

Array read_matlab(const SharedFile& file, const InputRequest& request) {
    const std::string shown = request.shown();
    const MatlabElements elements(file, shown);
    auto matlab = std::make_shared<MatlabFile>(file, shown);
    if (elements.count() != matlab->top_count()) {
        fail<InputError>("{} is damaged: variable {} cannot be read", shown, matlab->top_count() + 1);
    }
    const std::vector<Variable> variables = matlab->variables;
    std::size_t chosen = find_variable(variables, request);
    const Variable& variable = variables[chosen];
    const MatlabElements::Plain plain = elements.plain(matlab->places[chosen].top, request.options);
    if (plain.file != file) {
        matlab = std::make_shared<MatlabFile>(plain.file, shown);
        chosen =
            std::ranges::find(matlab->variables, variable.path, &Variable::path) - matlab->variables.begin();
    }
    const std::string label = request.location.label(variable.path);
    if (chosen == matlab->places.size()) {
        refuse_damaged(label);
    }
    matvar_t* const stored = matlab->places[chosen].variable;
    const MatrixInfo info = stored_as(label, variable.shape,
                                      scalar_with(stored->isComplex != 0, stored->class_type == MAT_C_SINGLE),
                                      Layout::column_major);
    const bool is_sparse = stored->class_type == MAT_C_SPARSE;
    if (!is_sparse && info.rows * info.columns > std::min<Index>(plain.bytes, INT32_MAX)) {
        refuse_damaged(label);
    }
    Array array =
        array_of(is_sparse ? sparse(*matlab, stored, info, request.options) : dense(matlab, stored, info),
                 variable.shape);
    array.booleans = stored->isLogical != 0;
    array.path = variable.path;
    array.variables = variables;
    return array;
}

} // namespace tileinv
