#include "stand_in/gpu_description.hpp"

#include <map>

namespace stand_in {

std::string describe_gpu(std::int64_t architecture) {
  static const std::map<std::int64_t, const char*> kParticulars = {
      {75, R"("deviceVer":750, "deviceName":"Tesla T4", "multiProcessorCount":40,
              "maxCtasPerSM":16, "maxThreadsPerSM":1024, "maxSharedMemoryPerBlockOptin":65536,
              "reservedSharedMemoryPerBlock":0, "totalGlobalMem":16000000000,
              "l2CacheSize":4194304, "smClockRateKHz":1590000, "memClockRateKHz":5001000)"},
      {90, R"("deviceVer":900, "deviceName":"NVIDIA H100", "multiProcessorCount":132,
              "maxCtasPerSM":32, "maxThreadsPerSM":2048, "maxSharedMemoryPerBlockOptin":232448,
              "reservedSharedMemoryPerBlock":1024, "totalGlobalMem":85000000000,
              "l2CacheSize":52428800, "smClockRateKHz":1980000, "memClockRateKHz":2619000)"},
      {120, R"("deviceVer":1200, "deviceName":"NVIDIA GeForce RTX 5090", "multiProcessorCount":170,
               "maxCtasPerSM":24, "maxThreadsPerSM":1536, "maxSharedMemoryPerBlockOptin":101376,
               "reservedSharedMemoryPerBlock":1024, "totalGlobalMem":34000000000,
               "l2CacheSize":100663296, "smClockRateKHz":2407000, "memClockRateKHz":14001000)"}};
  return std::string("{") + kParticulars.at(architecture) + R"(,
      "driverVer":13000, "cudaDeviceId":0, "pciDeviceId":0, "isTccDriver":0, "supportCoopLaunch":1,
      "warpSize":32, "maxThreadsPerBlock":1024, "maxBlockSize":[1024,1024,64],
      "maxGridSize":[2147483647,65535,65535], "regsPerBlock":65536, "maxRegistersPerSM":65536,
      "maxSharedMemoryPerBlock":49152})";
}

}  // namespace stand_in
