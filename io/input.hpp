#pragma once

#include "io/location.hpp"
#include "io/raw_matrix.hpp"
#include "io/variable.hpp"

namespace tileinv {

/// A matrix's rows or its columns, in the user's terms.
enum class LineKind { rows, columns };

/// What the rows or the columns are called. Each level, such as region or sector, has a label for every line.
struct Labels {
    struct Level {
        std::string name;
        std::vector<std::string> labels;
    };
    std::vector<Level> levels;
};

/// A matrix, vector or stack in a file. A vector is one column, and a stack's members lie side by side.
class InputFile : public Matrix {
public:
    /// From a stack it reads whole members.
    void read(Index row, Index column, Block into, int threads) const final;

    /// Refuses whole rows or columns that were never written, where their zeros would not show as singular.
    virtual void require_written(const Options& /*options*/) const {}

    /// 1 for a vector, 2 for a matrix and 3 for a stack.
    int axes() const { return axes_; }
    Index members() const { return members_; }
    /// Whether its values were stored as true and false.
    virtual bool holds_booleans() const = 0;
    virtual Labels labels(LineKind lines) const = 0;
    /// Its name in the file, such as "/A", or "" in a format without names.
    const std::string& variable_path() const { return variable_path_; }
    /// All that the file holds.
    virtual std::vector<Variable> variables() const = 0;

    const fs::path& path() const { return files_.front(); }
    /// All that it is read from.
    const std::vector<fs::path>& files() const { return files_; }

protected:
    InputFile() : Matrix({}) {}
    virtual void read_values(Index row, Index column, Block into, int threads) const = 0;
    /// From then on, `read` refuses to go on if the file has changed.
    void add_file(const FileVersion& version);

    int axes_ = 2;
    Index members_ = 1;
    std::string variable_path_;

private:
    std::vector<fs::path> files_;
    std::vector<FileVersion> versions_;
};

/// `name` is "FILE" or "FILE:/NAME". `rows` is how many the job needs, where another operand has settled
/// that. It gives a shape to a file that does not state one, such as bare binary values.
std::unique_ptr<InputFile> open_input(const std::string& name, Wanted wanted, const Options& options,
                                      std::optional<Index> rows = std::nullopt);
/// A file that holds both operands would otherwise give its matrix for each.
void require_unambiguous(const std::string& b_name, const InputFile& a, const InputFile& b,
                         const Options& options);

} // namespace tileinv
