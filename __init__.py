def classFactory(iface: object) -> object:
    from .canopy_plugin.plugin import CanopyPlugin

    return CanopyPlugin(iface)
