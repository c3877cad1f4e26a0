// The kinds of machine that the same tests run on.
#pragma once

#include "runtime/engine.hpp"
#include "support/dense.hpp"
#include "support/stand_in.hpp"

namespace tileinv::testing {

/// Jobs see these in place of the machine's GPUs while it lives.
class StandIns {
public:
    explicit StandIns(Accelerators devices) : engine_(Engine::shared()) {
        engine_->use_stand_ins(std::move(devices));
    }
    StandIns(const StandIns&) = delete;
    StandIns& operator=(const StandIns&) = delete;
    ~StandIns() { engine_->use_stand_ins({}); }

private:
    std::shared_ptr<Engine> engine_;
};

enum class Place { cpu, stand_in, three_stand_ins, cpu_beside_stand_in, gpu, gpu_int8, cpu_beside_gpu };

class OnEachPlace : public InFolder, public ::testing::WithParamInterface<Place> {
public:
    static auto places() {
        return ::testing::Values(Place::cpu, Place::stand_in, Place::three_stand_ins,
                                 Place::cpu_beside_stand_in, Place::gpu, Place::gpu_int8,
                                 Place::cpu_beside_gpu);
    }
    static std::string name_of(const ::testing::TestParamInfo<Place>& info);

protected:
    void SetUp() override;
    /// With a GPU budget of about five tiles of `height` rows, so that groups and panels take turns.
    static Options options(Index height, Index width, Scalar type = Scalar::float64);

private:
    std::optional<StandIns> stand_ins_;
    std::shared_ptr<Engine> engine_;
};

#define TILEINV_NEEDS_GPU()                                                                                  \
    if (tileinv::find_cuda_devices().empty()) {                                                              \
        GTEST_SKIP() << "no GPU";                                                                            \
    }

} // namespace tileinv::testing
