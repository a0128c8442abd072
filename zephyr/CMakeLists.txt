if(CONFIG_TOKMOTE)
  set(TOKMOTE_ZEPHYR_MODULE TRUE)
  add_subdirectory(.. tokmote)
endif()
