#include "support/stand_in.hpp"

#include "checks/row_sums.hpp"
#include "codelets/cpu/cpu_blas.hpp"
#include "codelets/cpu/member.hpp"
#include "support/dense.hpp"
#include "tiles/permutation.hpp"

#include <atomic>
#include <map>
#include <mutex>

namespace tileinv::testing {

namespace {

// NOLINTBEGIN(*-non-const-global-variables)
std::atomic<int> pinned_ranges = 0;
std::atomic<Index> moved_bytes = 0;
// NOLINTEND(*-non-const-global-variables)

/// A stand-in's addresses are the host's with this bit set, which no processor maps.
constexpr std::uintptr_t device_bit = std::uintptr_t{1} << 54;

std::byte* flipped(const void* address) {
    return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(address) ^
                                        device_bit); // NOLINT(*-no-int-to-ptr)
}

/// For a block that must be on a stand-in.
Block seen(Block block) { return {flipped(block.data), block.rows, block.columns, block.stride, block.type}; }
Triangular seen(Triangular t) { return {seen(t.block), t.part, t.op}; }

class StandInBlas final : public Blas {
public:
    explicit StandInBlas(std::atomic<Index>& gemms_to_fault) : gemms_to_fault_(gemms_to_fault) {}

    void gemm(double alpha, Op op_a, Block a, Op op_b, Block b, double beta, Block c) override {
        cpu_->gemm(alpha, op_a, seen(a), op_b, seen(b), beta, seen(c));
        if (gemms_to_fault_-- == 0) {
            set_entry(seen(c), c.rows - 1, 0, entry(seen(c), c.rows - 1, 0) + 0.25);
        }
    }
    void herk(double alpha, Op op_a, Block a, Op op_b, double beta, Block c) override {
        cpu_->herk(alpha, op_a, seen(a), op_b, beta, seen(c));
    }
    void trsm(Side side, Triangular t, Block b) override { cpu_->trsm(side, seen(t), seen(b)); }
    void trmm(double alpha, Side side, Triangular t, Block b) override {
        cpu_->trmm(alpha, side, seen(t), seen(b));
    }
    void getrf(Block a, std::span<Index> pivots) override { cpu_->getrf(seen(a), pivots); }
    Index potrf(Block a) override { return cpu_->potrf(seen(a)); }
    void swap_rows(Block a, std::span<const Index> pivots, Index offset) override {
        cpu_->swap_rows(seen(a), pivots, offset);
    }
    void mix(Side side, Block a, std::span<const Mix> rows) override { cpu_->mix(side, seen(a), rows); }
    void mirror(Block square, Op flip) override { cpu_->mirror(seen(square), flip); }
    bool exceeds(Block a, std::span<const double> limits) override { return cpu_->exceeds(seen(a), limits); }
    void change_on_host(Block square, const std::function<void(Block)>& change) override {
        change(seen(square));
    }
    void copy(Part part, Block from, Block to) override { cpu_->copy(part, seen(from), seen(to)); }
    void fill(Part part, Block a, double diagonal) override { cpu_->fill(part, seen(a), diagonal); }
    void scale(Part part, Block a, std::span<const double> rows, std::span<const double> columns) override {
        cpu_->scale(part, seen(a), rows, columns);
    }
    void read_diagonal(Block a, std::span<Complex> values) override { cpu_->read_diagonal(seen(a), values); }
    Block workspace(Index rows, Index columns, Scalar type) override {
        return seen(cpu_->workspace(rows, columns, type));
    }
    Index dense_triangle_width() const override { return cpu_->dense_triangle_width(); }

private:
    std::unique_ptr<Blas> cpu_ = make_cpu_blas();
    std::atomic<Index>& gemms_to_fault_;
};

class StandIn final : public Accelerator {
public:
    StandIn(Index memory, double flops, Index faulty_gemm)
        : gpu_{memory, {.flops = flops, .memory_bytes = 1e11}, 1e10}, gemms_to_fault_(faulty_gemm) {}

    std::string name() const override { return "a stand-in"; }
    std::uint64_t identity() const override { return 1; }
    Index total_memory() const override { return gpu_.memory; }
    void require_working() override {}
    Gpu survey(Scalar /*type*/, Index budget) override {
        return {std::min(free_memory(), budget), gpu_.rates, gpu_.link_bytes};
    }

    Index free_memory() override {
        const std::lock_guard lock(allocating_);
        std::erase_if(allocations_, [](const auto& allocation) { return allocation.expired(); });
        Index free = gpu_.memory;
        for (const auto& allocation : allocations_) {
            const auto memory = allocation.lock();
            free -= memory ? std::ssize(*memory) : 0;
        }
        return free;
    }

    std::shared_ptr<std::byte> allocate(Index bytes) override {
        EXPECT_LE(bytes, free_memory());
        const auto memory = std::make_shared<Memory>(bytes, std::byte{0xFF});
        const std::lock_guard lock(allocating_);
        allocations_.push_back(memory);
        return {memory, flipped(memory->data())};
    }

    bool holds(const void* address) override {
        const std::lock_guard lock(allocating_);
        return std::ranges::any_of(allocations_, [own = flipped(address)](const auto& allocation) {
            const auto memory = allocation.lock();
            return memory && std::less_equal()(memory->data(), own) &&
                   std::less()(own, memory->data() + memory->size());
        });
    }

    void wait_for(std::optional<void*> /*stream*/) override {}

    void transfer(Block from, Block to, int threads) override {
        copy(from.card == nullptr, from, to, threads);
    }

    void convert(Block from, Block to, double real_factor, double imaginary_factor) override {
        for (Index j = 0; j < to.columns; ++j) {
            for (Index i = 0; i < to.rows; ++i) {
                const Complex value = entry(seen(from), i, j);
                set_entry(seen(to), i, j, {value.real() * real_factor, value.imag() * imaginary_factor});
            }
        }
    }

    void transpose(Block from, Block to, Transposing how, std::optional<Triangle> only) override {
        for (Index j = 0; j < to.columns; ++j) {
            const Span rows = rows_in_triangle(only, to.rows, only == Triangle::upper ? j - 1 : j + 1);
            tileinv::transpose(seen(from)({j, j + 1}, rows), seen(to)(rows, {j, j + 1}), how);
        }
    }

    void gather_columns(Block block, std::span<const Index> origin) override {
        const Dense old(block.rows, block.columns, block.type);
        tileinv::copy(seen(block), old.block());
        for (Index j = 0; j < block.columns; ++j) {
            tileinv::copy(old.block().columns_in({origin[j], origin[j] + 1}),
                          seen(block).columns_in({j, j + 1}));
        }
    }

    void pick(Block from, std::span<const Position> starts, Block host) override {
        moved_bytes += host.bytes();
        tileinv::pick(seen(from), starts, host);
    }

    std::vector<ColumnSize> measure_columns(Block columns, std::optional<Triangle> only,
                                            Index first) override {
        std::vector<ColumnSize> sizes;
        for (Index j = 0; j < columns.columns; ++j) {
            const Block part = seen(columns).rows_in(rows_in_triangle(only, columns.rows, first + j));
            sizes.push_back({largest_in(part, j), squares_in(part, j)});
        }
        return sizes;
    }

    std::vector<double> sum_rows(Block columns, std::span<const ColumnWeights> weights) override {
        RowSums sums(columns.rows);
        sums.add(
            seen(columns), columns.type,
            [&](Index j) {
                return RowSums::Column{weights[j].weight, weights[j].probes, weights[j].largest_weight};
            },
            1);
        std::vector<double> planes(10 * columns.rows);
        for (Index row = 0; row < columns.rows; ++row) {
            for (Index plane = 0; const double sum : sums.products(row)) {
                planes[plane++ * columns.rows + row] = sum;
            }
            planes[8 * columns.rows + row] = sums.magnitude_sum(row);
            planes[9 * columns.rows + row] = sums.largest_magnitude(row);
        }
        return planes;
    }

    std::vector<ProbeRow> sum_columns(Block columns, std::span<const double> weights,
                                      std::span<const ProbeRow> probes) override {
        std::vector<ProbeRow> sums(columns.columns);
        add_adjoint_products(seen(columns), weights.data(), probes.data(), sums.data());
        return sums;
    }

    std::shared_ptr<void> pin(std::byte* /*memory*/, Index /*bytes*/) override {
        ++pinned_ranges;
        return nullptr;
    }

    void invert_members(Block members) override {
        const Dense spare(members.rows, members.rows, members.type);
        for (const Span columns : split({0, members.columns}, members.rows)) {
            tileinv::transpose(members.columns_in(columns), spare.block(), false);
            invert_member(*make_cpu_blas(), spare.block());
            tileinv::transpose(spare.block(), members.columns_in(columns), false);
        }
    }

    void compute_aside(const StreamSetup& setup, const std::function<void(Blas&)>& work) override {
        compute(0, setup, nullptr, work);
    }

    void copy(bool upload, Block from, Block to, int /*staging_threads*/) override {
        moved_bytes += to.bytes();
        tileinv::copy(upload ? from : seen(from), upload ? seen(to) : to);
    }

    void scatter(Block from, Block to, std::span<const Index> places, int /*staging_threads*/) override {
        moved_bytes += from.bytes();
        scatter_columns(seen(from), to, places);
    }

    GpuFlops compute(Worker /*worker*/, const StreamSetup& /*setup*/, std::byte* /*memory*/,
                     const std::function<void(Blas&)>& work) override {
        StandInBlas blas(gemms_to_fault_);
        work(blas);
        return {};
    }

    void leave_workers() override {}

private:
    using Memory = std::vector<std::byte>;

    Gpu gpu_;
    std::atomic<Index> gemms_to_fault_;
    std::mutex allocating_;
    std::vector<std::weak_ptr<Memory>> allocations_;
};

} // namespace

std::shared_ptr<Accelerator> make_stand_in(Index memory, double flops) {
    return std::make_shared<StandIn>(memory, flops, -1);
}

std::shared_ptr<Accelerator> make_faulty_stand_in(Index memory, int faulty_gemm) {
    return std::make_shared<StandIn>(memory, 1e12, faulty_gemm);
}

int take_pinned_ranges() { return pinned_ranges.exchange(0); }
Index take_moved_bytes() { return moved_bytes.exchange(0); }

} // namespace tileinv::testing
