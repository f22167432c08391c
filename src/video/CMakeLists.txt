lungo_folder(video SOURCES assignment.cpp tracker.cpp video.cpp USES base boxes data)

# A module, so that only a video loads FFmpeg.
find_package(PkgConfig)
if(LUNGO_VIDEO AND PKG_CONFIG_FOUND)
  pkg_check_modules(FFmpeg IMPORTED_TARGET libavcodec>=59 libavdevice libavformat libavutil libswscale)
endif()
if(LUNGO_VIDEO AND FFmpeg_FOUND)
  add_library(lungo_ffmpeg MODULE)
  lungo_sources(lungo_ffmpeg COLD ffmpeg/decoder.cpp ffmpeg/encoder.cpp ffmpeg/module.cpp)
  target_link_libraries(lungo_ffmpeg PRIVATE lungo lungo_video_headers PkgConfig::FFmpeg)
endif()
