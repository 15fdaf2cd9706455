sources += files('config.c', 'cron.c', 'defaults.c', 'document.c', 'inifile.c', 'lookup.c', 'rules.c',
                 'secret_list.c', 'settings.c', 'sources.c', 'tokens.c', 'variables.c')
