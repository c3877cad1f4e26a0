#include "runtime/simulation.hpp"

#include "runtime/schedule.hpp"

namespace tileinv {

namespace {

// Fitted to traces of an H100 beside 16 Xeon cores.
constexpr double host_bytes_a_core = 3.5e9;
constexpr double pinned_bytes = 38e9;
constexpr double ram_file_writes = 2.2e9; ///< bytes a second: writes to one file take turns
constexpr double ram_file_reads = 8e9;
constexpr double link_share = 0.78; ///< of a lone copy's rate, while tiles also go the other way
constexpr double gpu_task_seconds = 60e-6;
constexpr double gpu_seconds_a_pivot = 3.3e-6;
constexpr double gpu_seconds_a_pivot_row = 7e-11;
constexpr double int8_slowdown = 1.06; ///< on long runs, at the power limit
constexpr double triangular_slowdown = 1.25;
constexpr double cpu_task_seconds = 10e-6;

double host_rate(const Machine& machine) { return host_bytes_a_core * std::min(machine.cpus, 16); }

class Clock final : public Executor {
public:
    Clock(const Workload& workload, const Machine& machine, const Plan& plan)
        : workload_(workload), machine_(machine), plan_(plan), height_(workload.shape.height()),
          lanes_(plan.ranks * (plan.gpus.size() + 1) * lane_count) {}

    void submit(Task task) override {
        double& lane = lanes_[((task.rank * (plan_.gpus.size() + 1)) + task.device + 1) * lane_count +
                              static_cast<std::size_t>(task.lane)];
        double start = lane;
        for (const Use& use : task.uses) {
            if (use.token >= 0) {
                tokens_.resize(std::max(std::ssize(tokens_), use.token + 1));
                start = std::max(start, use.writes ? tokens_[use.token].used : tokens_[use.token].written);
            }
        }
        lane = start + seconds_for(task);
        for (const Use& use : task.uses) {
            if (use.token >= 0) {
                tokens_[use.token].used = std::max(tokens_[use.token].used, lane);
                tokens_[use.token].written = use.writes ? lane : tokens_[use.token].written;
            }
        }
        totals_.add(task);
    }

    Totals finish() override { return totals_; }
    double seconds() const { return std::ranges::max(lanes_); }

private:
    double seconds_for(const Task& task) const {
        const auto bytes = static_cast<double>(task.bytes);
        const bool on_disk = task.scratch || workload_.files;
        switch (task.lane) {
        case Lane::compute:
            return task.device == host ? cpu_seconds(task.work) : gpu_seconds(task.work, task.device);
        case Lane::upload:
        case Lane::download:
            return gpu_task_seconds + bytes / (link_share * machine_.gpus[task.device].link_bytes);
        case Lane::read: return bytes / (on_disk ? machine_.disk_read : host_rate(machine_));
        case Lane::write:
            return on_disk ? bytes / machine_.disk_write : workload_.ram_files ? bytes / ram_file_writes : 0;
        case Lane::check: return bytes / host_rate(machine_);
        case Lane::send: return bytes / machine_.network;
        default: return 0; // a receive ends with its send
        }
    }

    /// All cores count as one worker.
    double cpu_seconds(const Work& work) const {
        const Scalar type = workload_.shape.type;
        const double efficiency = static_cast<double>(work.depth + 1) / static_cast<double>(work.depth + 33);
        return cpu_task_seconds +
               work.flops * flop_weight(type) / (efficiency * machine_.cpu_flops * machine_.cpus) +
               static_cast<double>(work.entries * size_of(type)) / host_rate(machine_);
    }

    double gpu_seconds(const Work& work, int device) const {
        const StreamSetup& setup = plan_.gpus[device].setup;
        const Index depth = std::max<Index>(work.depth, 1);
        const Index columns = std::min(plan_.width, 2 * depth);
        double product = setup.rates.native_seconds(height_, columns, depth + 20, setup.type);
        if (setup.gemm != Gemm::native && setup.rates.int8_ops > 0) {
            product = std::min(product, int8_slowdown *
                                            setup.rates.int8_seconds(height_, std::min<Index>(columns, 8192),
                                                                     depth, setup.type) *
                                            static_cast<double>(columns) /
                                            static_cast<double>(std::min<Index>(columns, 8192)));
        }
        const double overhead =
            gpu_task_seconds +
            static_cast<double>(work.entries * size_of(setup.type)) / setup.rates.memory_bytes +
            static_cast<double>(work.pivots) *
                (gpu_seconds_a_pivot + gpu_seconds_a_pivot_row * static_cast<double>(height_));
        product *= 4 * depth <= plan_.width ? triangular_slowdown : 1;
        // A second stream hides about half of what is not a product.
        return product * work.flops / product_flops(height_, columns, depth) + overhead / plan_.streams;
    }

    struct Times {
        double written = 0;
        double used = 0;
    };

    const Workload& workload_;
    const Machine& machine_;
    const Plan& plan_;
    Index height_;
    std::vector<double> lanes_;
    std::vector<Times> tokens_;
    Totals totals_;
};

} // namespace

Simulation simulate(const Workload& workload, const Machine& machine, const Plan& plan, Checkpoint from) {
    const Tiling tiling(workload.shape, plan.width);
    Clock clock(workload, machine, plan);
    submit_sweeps(workload.sweeps(tiling), from, {plan, tiling, clock, nullptr});

    const Shape::Operand& matrix = workload.shape.operands[0];
    const double bytes =
        static_cast<double>(matrix.rows * matrix.columns * size_of(workload.shape.type)) / plan.ranks;
    const double scan = bytes * (workload.files       ? 1 / machine.disk_read
                                 : workload.ram_files ? 1 / ram_file_reads
                                                      : 1.5 / host_rate(machine));
    const double pinning =
        plan.gpus.empty() ? 0
                          : (workload.in_place ? bytes : static_cast<double>(plan.host_bytes)) / pinned_bytes;
    const double start = plan.gpus.empty() || machine.started ? 0 : gpu_start_seconds;
    // The permutation, or the mirroring that the clock has counted, hides the unpinning.
    const double finish = workload.shape.lower_panels ? 0 : bytes / host_rate(machine);
    return {start + std::max(scan, pinning) + clock.seconds() + finish, clock.finish()};
}

} // namespace tileinv
