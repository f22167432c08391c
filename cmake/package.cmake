# `cpack` makes a .deb of what `cmake --install` lays out.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Trains and runs networks described in Caffe's prototxt")
set(CPACK_PACKAGE_DESCRIPTION
    "The lungo command, its zoo of classifiers and detectors, and the library\nand headers for plugins and programs.")
set(CPACK_PACKAGE_CONTACT "Lungo")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The other builds of OpenBLAS have the same library name, and threads of their own.
# The certificates are for downloads.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0-openmp, ca-certificates")
# For the captions on images: most alphabets, then Chinese, Japanese and Korean, then the rest.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "fonts-dejavu-core, fonts-noto-cjk | fonts-droid-fallback, fonts-noto-core")
include(CPack)
