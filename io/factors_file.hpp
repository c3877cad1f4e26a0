// Kept factors in an HDF5 file. docs/questions.md describes the format.
#pragma once

#include "io/result_form.hpp"
#include "tiles/tiling.hpp"

namespace tileinv {

/// All that a file holds beside the factors' values.
struct FactorsRecord {
    using Rows = std::vector<std::array<double, 8>>;

    std::string structure;
    std::string matrix_dtype;
    std::string matrix_axis_order;
    std::string result_axis_order;
    std::string adjustments;
    double norm = 0;
    double condition = 0;
    double probes_residual = 0;
    double passed = 0;
    double of_every_entry = 0;
    double entrywise = 0;
    double leading_entry = 0;
    std::vector<Index> pivot_rows;
    std::vector<Complex> pivot_values;
    std::vector<double> row_scales;
    std::vector<double> column_scales;
    std::vector<double> inverse_row_norms;
    Rows products;
    Rows left_probes;
    Rows left_products;
    std::vector<Index> column_checksums;

    /// A hash of all of it, for factors of this type.
    std::uint64_t seal(Scalar type) const;
};

/// Zeroes what is no part of the factors in these whole columns, from column `first` on, and fills in their
/// checksums.
void seal_columns(Block columns, Index first, Shape::Panels panels, std::span<Index> checksums, int threads);

/// Factors on a disk, whose whole columns are checked as they are read. Above the diagonal of lower ones it
/// may read nothing.
class SealedFactors final : public Matrix {
public:
    SealedFactors(std::unique_ptr<Matrix> stored, Shape::Panels panels, std::vector<Index> checksums);
    void read(Index row, Index column, Block into, int threads) const override;

private:
    std::unique_ptr<Matrix> stored_;
    Shape::Panels panels_;
    std::vector<Index> checksums_;
};

/// Whether `name` is a file of kept factors, damaged or not.
bool is_factors_file(const std::string& name);

struct StoredFactors {
    FactorsRecord record;
    std::unique_ptr<Matrix> values; ///< unchecked
};
/// Refuses a damaged record.
StoredFactors read_factors_file(const std::string& name);

/// `record` is read when the file is published.
std::unique_ptr<OutputFile> open_factors_output(const std::string& name, Index n, Scalar type,
                                                const FactorsRecord& record,
                                                const std::vector<fs::path>& inputs, const Options& options);

} // namespace tileinv
