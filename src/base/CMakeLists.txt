find_package(fmt REQUIRED)
find_package(glog REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(ZLIB REQUIRED)

lungo_folder(base RUNTIME
  SOURCES checksum.cpp error.cpp file_lock.cpp files.cpp library_folder.cpp log.cpp
          machine_memory.cpp overwrite.cpp progress.cpp shape.cpp signals.cpp spelling.cpp table.cpp
          temporary_folder.cpp text.cpp units.cpp
  LIBRARIES ZLIB::ZLIB
  PUBLIC_LIBRARIES fmt::fmt)
lungo_full_part(base SOURCES glog_sink.cpp unicode.cpp LIBRARIES glog::glog ICU::uc)
