#!/usr/bin/env bash
# small_ffmpeg.sh FOLDER: builds the system's own version of FFmpeg again in FOLDER, from Debian's
# source, with only what Lungo uses. The system's build needs 200 libraries, and is under the GPL.
# This one is under the LGPL.
set -euo pipefail
readonly prefix=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# With lists of its own, so that the system's stay as they are.
mkdir -p lists/partial
# shellcheck disable=SC2016
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
  sort --unique >sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
  -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" source ffmpeg >/dev/null
cd ffmpeg-*/

options=(--disable-everything --disable-autodetect --disable-programs --disable-doc --disable-debug
  --disable-avfilter --disable-swresample --disable-static --enable-shared
  --enable-gnutls --enable-libopenh264 --enable-indev=v4l2 --enable-muxer=mp4
  --enable-encoder=libopenh264
  "--enable-decoder=h264,hevc,mjpeg,mpeg1video,mpeg2video,mpeg4,prores,rawvideo,vp8,vp9"
  "--enable-parser=h264,hevc,mjpeg,mpeg4video,mpegvideo,vp8,vp9"
  "--enable-demuxer=avi,flv,h264,hevc,image_jpeg_pipe,matroska,mjpeg,mov,mpegps,mpegts,mpegvideo"
  "--enable-demuxer=mpjpeg,rtsp,yuv4mpegpipe"
  "--enable-protocol=file,http,https,rtmp,rtmps,rtp,tcp,tls,udp")
./configure --prefix="$prefix" "${options[@]}" >/dev/null
make --silent --jobs="$(nproc)" install-libs >"$work/log" 2>&1 || { tail "$work/log" >&2 && false; }

mkdir -p "$prefix/doc"
cp COPYING.LGPLv2.1 "$prefix/doc"
printf '%s\n' "Built from Debian's source package $(basename "$work"/ffmpeg_*.dsc .dsc), with:" \
  "${options[*]}" >"$prefix/doc/README"
