#include "support/places.hpp"

#include "codelets/cpu/cpu_blas.hpp"
#include "codelets/cpu/member.hpp"
#include "runtime/planner/fit.hpp"
#include "tiles/permutation.hpp"

#include <atomic>
#include <cstring>

namespace tileinv::testing {

namespace {

std::atomic<int> pinned_ranges = 0; // NOLINT(*-non-const-global-variables)

class StandIn : public Accelerator {
public:
    StandIn(Index memory, double flops) : gpu_{memory, {.flops = flops, .memory_bytes = 1e11}, 1e10} {}

    std::uint64_t identity() const override { return 1; }
    Gpu survey(Scalar /*type*/, Index budget) override {
        return {std::min(gpu_.memory, budget), gpu_.rates, gpu_.link_bytes};
    }

    std::shared_ptr<std::byte> allocate(Index bytes) override {
        EXPECT_LE(bytes, gpu_.memory);
        const auto memory = std::make_shared<std::vector<std::byte>>(bytes, std::byte{0xFF});
        return {memory, memory->data()};
    }

    std::shared_ptr<void> pin(std::byte* /*memory*/, Index /*bytes*/) override {
        ++pinned_ranges;
        return nullptr;
    }

    void invert_members(Block members) override {
        const Dense spare(members.rows, members.rows, members.type);
        for (const Span columns : split({0, members.columns}, members.rows)) {
            transpose(members.columns_in(columns), spare.block(), false);
            invert_member(*make_cpu_blas(), spare.block());
            transpose(spare.block(), members.columns_in(columns), false);
        }
    }

    void copy(bool /*upload*/, Block from, Block to, int /*staging_threads*/) override {
        tileinv::copy(from, to);
    }

    void scatter(Block from, Block to, std::span<const Index> places, int /*staging_threads*/) override {
        scatter_columns(from, to, places);
    }

    GpuFlops compute(Worker /*worker*/, const StreamSetup& /*setup*/, std::byte* /*memory*/,
                     const std::function<void(Blas&)>& work) override {
        work(*make_cpu_blas());
        return {};
    }

    void leave_workers() override {}

private:
    Gpu gpu_;
};

/// Passes every call on to OpenBLAS.
class FaultyBlas final : public Blas {
public:
    explicit FaultyBlas(std::atomic<int>& countdown) : countdown_(countdown) {}

    void gemm(double alpha, Op op_a, Block a, Op op_b, Block b, double beta, Block c) override {
        cpu_->gemm(alpha, op_a, a, op_b, b, beta, c);
        if (countdown_-- == 0) {
            set_entry(c, c.rows - 1, 0, entry(c, c.rows - 1, 0) + 0.25);
        }
    }
    void herk(double alpha, Op op, Block a, double beta, Block c) override {
        cpu_->herk(alpha, op, a, beta, c);
    }
    void trsm(Side side, Triangular t, Block b) override { cpu_->trsm(side, t, b); }
    void trmm(double alpha, Side side, Triangular t, Block b) override { cpu_->trmm(alpha, side, t, b); }
    void getrf(Block a, std::span<Index> pivots) override { cpu_->getrf(a, pivots); }
    Index potrf(Block a) override { return cpu_->potrf(a); }
    void swap_rows(Block a, std::span<const Index> pivots, Index offset) override {
        cpu_->swap_rows(a, pivots, offset);
    }
    void copy(Part part, Block from, Block to) override { cpu_->copy(part, from, to); }
    void fill(Part part, Block a, double diagonal) override { cpu_->fill(part, a, diagonal); }
    void scale(Part part, Block a, std::span<const double> rows, std::span<const double> columns) override {
        cpu_->scale(part, a, rows, columns);
    }
    void read_diagonal(Block a, std::span<Complex> values) override { cpu_->read_diagonal(a, values); }
    Block workspace(Index rows, Index columns, Scalar type) override {
        return cpu_->workspace(rows, columns, type);
    }
    Index dense_triangle_width() const override { return cpu_->dense_triangle_width(); }

private:
    std::unique_ptr<Blas> cpu_ = make_cpu_blas();
    std::atomic<int>& countdown_;
};

class FaultyStandIn final : public StandIn {
public:
    FaultyStandIn(Index memory, int faulty_gemm) : StandIn(memory, 1e12), countdown_(faulty_gemm) {}

    GpuFlops compute(Worker /*worker*/, const StreamSetup& /*setup*/, std::byte* /*memory*/,
                     const std::function<void(Blas&)>& work) override {
        FaultyBlas blas(countdown_);
        work(blas);
        return {};
    }

private:
    std::atomic<int> countdown_;
};

bool is_real_gpu(Place place) { return place >= Place::gpu; }

} // namespace

std::shared_ptr<Accelerator> make_stand_in(Index memory, double flops) {
    return std::make_shared<StandIn>(memory, flops);
}

std::shared_ptr<Accelerator> make_faulty_stand_in(Index memory, int faulty_gemm) {
    return std::make_shared<FaultyStandIn>(memory, faulty_gemm);
}

int take_pinned_ranges() { return pinned_ranges.exchange(0); }

std::string OnEachPlace::name_of(const ::testing::TestParamInfo<Place>& info) {
    return std::array{"Cpu", "StandIn", "ThreeStandIns", "CpuBesideStandIn", "Gpu", "GpuInt8", "CpuBesideGpu"}
        .at(static_cast<std::size_t>(info.param));
}

void OnEachPlace::SetUp() {
    InFolder::SetUp();
    engine_ = Engine::shared();
    constexpr Index memory = Index{1} << 30;
    if (is_real_gpu(GetParam())) {
        TILEINV_NEEDS_GPU();
    } else if (GetParam() != Place::cpu) {
        stand_ins_.emplace(
            Accelerators{make_stand_in(memory), make_stand_in(memory, 2e12), make_stand_in(memory)});
    }
}

Options OnEachPlace::options(Index height, Index width, Scalar type) {
    Options options = on_cpu(type, width);
    const Place place = GetParam();
    if (place == Place::cpu) {
        return options;
    }
    options.gpus = place == Place::three_stand_ins ? 3 : 1;
    options.cpu_share = place == Place::cpu_beside_stand_in || place == Place::cpu_beside_gpu ? 0.3 : 0;
    options.gemm = place == Place::gpu_int8 ? Gemm::int8 : Gemm::native;
    Gpu gpu = Engine::shared()->accelerators().at(0)->survey(type, Index{1} << 30);
    gpu.memory = Index{1} << 40;
    const Machine roomy{.host_memory = gpu.memory, .gpus = {gpu}};
    const Workload five_tiles{.shape = {{{height, 5 * width}}, type}};
    options.gpu_memory =
        fit(five_tiles, roomy, {.width = width, .gemm = options.gemm}).value_or(Plan{}).gpus.at(0).bytes +
        height * height / 16;
    return options;
}

} // namespace tileinv::testing
